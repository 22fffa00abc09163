"""Where the nested client's calls go, who pays, and how much."""

import json

import pytest

from memdesk.llm.backends import choose_model, describe_distiller
from memdesk.llm.protocol import price_of
from tests.support.client import Client, isolated
from tests.support.stand_in import lesson, sample

pytestmark = pytest.mark.keywords

RULE = "Always use pnpm in this repo, never npm."
GATEWAY = "http://127.0.0.1:1"


def write_settings(folder, **settings):
    folder.mkdir(exist_ok=True)
    (folder / "settings.json").write_text(json.dumps(settings))


def log_in(user):
    user.claude_dir.mkdir(exist_ok=True)
    (user.claude_dir / ".credentials.json").write_text(json.dumps({"claudeAiOauth": {}}))


def cap_of(call):
    return float(call["argv"][call["argv"].index("--max-budget-usd") + 1])


@pytest.mark.parametrize("command", [("distill",), ("backfill", "--yes")])
@pytest.mark.parametrize(
    "env",
    [
        {"ANTHROPIC_BASE_URL": GATEWAY, "ANTHROPIC_CUSTOM_HEADERS": "X-Team: a"},
        {"CLAUDE_CODE_USE_BEDROCK": 1, "AWS_PROFILE": "work"},
        {"HTTPS_PROXY": GATEWAY},
    ],
)
def test_a_terminal_takes_the_route_in_the_users_settings(user, model, command, env):
    log_in(user)
    write_settings(user.claude_dir, env=env)
    user.conversation().ask(RULE)
    user.run(*command)
    [call] = model.calls
    assert {name: call["env"][name] for name in env} == {name: str(value) for name, value in env.items()}


@isolated
def test_the_real_client_reaches_the_gateway_from_a_terminal(user):
    with Client(user) as client:
        write_settings(user.claude_dir, env={"ANTHROPIC_BASE_URL": user.env.pop("ANTHROPIC_BASE_URL")})
        user.set(distiller="claude")
        user.conversation().ask(RULE)
        user.run("distill", CLAUDE_CODE_OAUTH_TOKEN="sk-ant-oat01-made-up")
        assert RULE in client.api.nested[0].text
        choose_model(user.workspace()).check_version()


def test_no_call_is_made_while_the_users_settings_are_unreadable(user, model):
    user.conversation().ask(RULE)
    (user.claude_dir / "settings.json").write_text('{"env": ')
    assert ("settings.json" in user.refused("distill"), model.calls) == (True, [])


@pytest.mark.parametrize(
    ("variable", "calls"),
    [
        ("ANTHROPIC_BASE_URL", 0),
        ("ANTHROPIC_BEDROCK_BASE_URL", 0),
        ("CLAUDE_CODE_USE_VERTEX", 0),
        ("CLAUDE_CODE_USE_POWERSHELL_TOOL", 1),
    ],
)
def test_a_terminal_does_not_skip_a_projects_own_endpoint(user, model, variable, calls):
    write_settings(user.repo / ".claude", env={variable: "1"})
    user.conversation().ask(RULE)
    user.run("backfill", "--yes")
    assert len(model.calls) == calls


@pytest.mark.parametrize("provider", ["BEDROCK", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD", "NEW_CLOUD"])
def test_any_provider_is_named_as_the_payer(user, model, play_session, provider):
    log_in(user)
    variable = f"CLAUDE_CODE_USE_{provider}"
    assert variable in describe_distiller(user.workspace(**{variable: "1"}))
    assert "subscription" in describe_distiller(user.workspace(**{variable: "0"}, CLAUDE_CODE_USE_POWERSHELL_TOOL="1"))
    play_session(RULE, MEMDESK_CLAUDE_ACCOUNT="subscription", **{variable: "1"})
    assert variable not in model.calls[0]["env"]


def test_a_gateways_key_helper_pays_and_not_the_login(user, model):
    log_in(user)
    write_settings(user.claude_dir, env={"ANTHROPIC_BASE_URL": GATEWAY}, apiKeyHelper="echo made-up")
    assert "apiKeyHelper" in describe_distiller(user.workspace())


@pytest.mark.parametrize("key", ["sk-ant-api03-made-up", "gateway-made-up"])
def test_a_saved_api_key_pays(user, model, play_session, key):
    user.set(claude_account="api-key")
    user.run("set-token", stdin=key.encode())
    play_session(RULE)
    assert model.calls[0]["env"]["ANTHROPIC_API_KEY"] == key


def test_a_call_is_capped_at_what_is_left_of_the_day(user, model, play_session):
    user.set(daily_budget=0.2)
    play_session("hello")
    play_session("hello again")
    model.prints(sample("schema-error") | {"subtype": "error_max_budget_usd", "total_cost_usd": 0.18})
    play_session(RULE)
    assert list(map(cap_of, model.calls)) == pytest.approx([0.2, 0.19, 0.18], abs=2e-6)
    assert [("budget" in fault.message, fault.quiet) for fault in user.faults()] == [(True, True)]
    model.finds(lesson(RULE))
    user.ahead = 86_400
    user.run_job("sweep")
    assert [one.source for one in user.pending()] == ["claude"]


def test_the_default_models_price_is_what_the_client_reports(user, model):
    assert price_of(choose_model(user.workspace()), 100, 10) == pytest.approx(sample("success")["total_cost_usd"])
    older = choose_model(user.workspace(ANTHROPIC_DEFAULT_HAIKU_MODEL="us.anthropic.claude-haiku-4-5-v1:0"))
    assert older.prices == (1, 5)


def test_an_answer_written_as_text_is_used(user, model, play_session):
    model.prints(sample("no-output") | {"result": f"```json\n{json.dumps({'lessons': [lesson(RULE)]})}\n```"})
    play_session(RULE)
    assert [one.source for one in user.pending()] == ["claude"]


def test_an_old_client_is_named_wherever_it_is_met(user, model):
    (model.folder / "claude").write_text(
        '#!/bin/sh\n[ "$1" = --version ] && echo "2.1.99 (Claude Code)" && exit\n'
        "echo \"error: unknown option '--safe-mode'\" >&2; exit 1\n"
    )
    assert "2.1.169" in user.run("init").err
    [check] = [one for one in user.json("doctor", check=False)["checks"] if one["check"] == "distiller"]
    assert (check["state"], "claude update" in check["detail"]) == ("broken", True)
    user.conversation().ask(RULE)
    assert "claude update" in user.refused("distill")
