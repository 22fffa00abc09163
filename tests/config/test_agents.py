import pytest

LESSON = "Deploy from main."
AGENTS = [
    {"CLAUDECODE": "1"},
    {"CODEX_THREAD_ID": "0199a1b2"},
    {"CODEX_SESSION_ID": "0199a1b2"},
    {"GEMINI_CLI": "1"},
    {"OPENCODE": "1"},
    {"AGENT": "1"},
    {"COPILOT_CLI": "1"},
    {"COPILOT_AGENT_SESSION_ID": "5f0c"},
    {"CURSOR_AGENT": "1"},
]


@pytest.mark.parametrize("env", AGENTS, ids=lambda env: next(iter(env)))
def test_what_any_agent_types_waits_for_a_person(user, env):
    proposed = user.json("remember", LESSON, **env)
    verdict = (proposed["session"], f"{proposed['id']}=stored")

    assert (proposed["status"], proposed["source"]) == ("pending", "agent")
    assert "Only a person" in user.refused("dispose", *verdict, **env)
    assert "user's to change" in user.refused("config", "set", "agent_review", "true", **env)
    assert user.json("list") == []

    user.set(agent_review=True)
    assert user.json("dispose", *verdict, **env)[0]["actor"] == "agent"


@pytest.mark.parametrize("env", [{"AGENT": "smith"}, {"GEMINI_API_KEY": "x"}, {"CODEX_HOME": "/x"}, {"OPENCODE": ""}])
def test_a_person_with_a_similar_variable_is_still_a_person(user, env):
    assert user.json("remember", LESSON, **env)["origin"] == "typed by a person"
