"""Nothing from a folder with a stricter rule is kept or sent, however the session reaches it."""

import pytest

from memdesk.model.conversation import Turn

pytestmark = pytest.mark.keywords

RULE = "From now on, never deploy Zebra on Fridays, because nobody is on call."
OTHER = "No, we always use pnpm in this repo, never npm."


@pytest.fixture
def hr(user):
    for folder in (hr := user.root / "hr", user.root / "hr-tools", user.root / "pay (old)", user.repo / "src"):
        folder.mkdir()
        (folder / "pay.txt").write_text("Zebra earns 90,000.")
    (user.repo / "link").symlink_to(hr)
    user.set(off_folders="~/hr:~/pay (old)")
    return hr


def sent(model):
    return "".join(call["text"] for call in model.calls)


def is_withheld(user, command):
    return bool(user.workspace().withheld([Turn(role="tool", text="", tool_kind="shell", command=command)]))


def test_a_command_that_may_read_the_folder_is_withheld(user, hr):
    commands = [
        f"cat {hr}/pay.txt",
        "head ../hr/pay.txt",
        "grep -r salary ~/hr",
        'cat "$HOME"/hr/pay.txt',
        "wc <${HOME}/hr/pay.txt",
        "cd .. && cat hr/pay.txt",
        "(cd; cd hr; cat pay.txt)",
        "git -C .. show HEAD:hr/pay.txt",
        "cat ~/h?/*.txt",
        "cat ~/{app,hr}/pay.txt",
        "cat ../**/pay.csv",
        "D=~; cat $D/hr/pay.txt",
        "cat link/pay.txt",
        "ls link",
        "cat '../pay (old)/pay.txt'",
        r"cat ../pay\ \(old\)/pay.txt",
        "sort --files0-from=../hr/list",
        "awk -f../hr/sum.awk",
        "echo $(cat ~/hr/pay.txt)",
        'echo "$(cd ..; cat hr/pay.txt)"',
        "python -c \"print(open('../hr/pay.txt').read())\"",
        "python - <<E\n# it's here\nopen('../hr/pay.txt')\nE",
        "bash -c 'grep -rn salary ~'",
        "grep -rn salary ..",
        "cd .. && rg salary",
        "cd .. && rg app",
        "cd .. && grep -r salary 2>/dev/null",
        "cd ~ && git grep salary",
        "find ~ -name '*.txt' | xargs cat",
        "tar cf - .. | strings",
    ]
    assert [command for command in commands if not is_withheld(user, command)] == []


def test_other_commands_are_not(user, hr):
    commands = [
        "cat ../hr-tools/pay.txt",
        "cat src/hr/pay.txt",
        "grep -r hr src",
        "rg hr",
        "ls ~",
        "cd .. && rg salary app",
        "echo 6 / 2; git commit -m 'Tell hr'",
        "curl https://example.com/hr/pay.txt",
        "cat ~/*/README.md",
        "echo 'never closed " + "*/" * 2000,
    ]
    assert [command for command in commands if is_withheld(user, command)] == []


@pytest.mark.parametrize("rule", ["off_folders", "local_folders", "no_capture_folders"])
def test_no_tool_takes_it_to_a_model_or_the_home(user, hr, model, rule):
    user.set(**{"off_folders": None} | {rule: hr})
    session = user.conversation()
    session.ask(OTHER)
    for tool, arguments, output in [
        ("Bash", {"command": "true; " * 400 + "cat ../hr/pay.txt; " + "true; " * 400}, "Zebra"),
        ("Bash", {"command": "python report.py"}, f'File "{hr}/sum.py": Zebra'),
        ("Grep", {"pattern": "Zebra", "path": str(user.root)}, "one match"),
        ("Glob", {"pattern": "../hr/Zebra*"}, "none"),
        ("mcp__files__read", {"paths": ["~/hr/pay.txt"]}, "Zebra"),
        ("Read", {"file_path": "link/pay.txt"}, "Zebra"),
    ]:
        session.tool(tool, arguments, output, failed=rule == "off_folders" and tool == "Bash")
    session.tool("Bash", {"command": "make lint"}, "unclean", failed=True)
    session.answer("Zebra earns 90,000.")
    assert user.holds("Zebra") == []
    session.ask("Go on")
    session.answer("Otter is not done.")
    user.run("distill")
    assert [word in sent(model) for word in ("Zebra", "pnpm", "make lint", "Otter")] == [False, True, True, True]


def test_a_command_that_begins_there_and_leaves_is_withheld(user, hr):
    turn = Turn(role="tool", text="", tool_kind="shell", command="cat pay.txt; cd -", called_in=str(hr))
    assert user.workspace().allowed([turn]) == []


def test_a_rule_counts_though_it_is_lifted_before_a_model_is_called(user, hr, model):
    session = user.conversation()
    session.ask(OTHER)
    session.tool("Bash", {"command": "cat ~/hr/pay.txt"}, "Zebra")
    session.answer("Zebra earns 90,000.")
    user.finish_jobs()
    user.set(off_folders=None)
    user.run("distill")
    assert ("Zebra" in sent(model), "pnpm" in sent(model)) == (False, True)


def test_a_new_rule_covers_text_that_waits_for_a_model(user, hr, model):
    user.set(off_folders=None, daily_budget=0)
    session = user.conversation()
    session.ask(OTHER)
    session.tool("Bash", {"command": "cat ~/hr/pay.txt"}, "Zebra")
    user.refused("distill")
    user.set(off_folders=hr, daily_budget=1)
    with user.queue.write() as db:
        db.exec_driver_sql("UPDATE sessions SET overrides = '{}'")
    user.run("distill")
    assert ("Zebra" in sent(model), "pnpm" in sent(model)) == (False, True)


def test_the_brief_leaves_it_out(user, hr):
    session = user.conversation()
    session.ask("Add a login page")
    session.tool("Bash", {"command": "python ~/hr/sum.py"}, "Error: Zebra", failed=True)
    session.tool("Edit", {"file_path": str(hr / "Zebra.txt")})
    for brief in (session.compact().context, user.run("brief").out):
        assert ("Zebra" in brief, "login page" in brief) == (False, True)


@pytest.mark.parametrize("forked", [False, True])
@pytest.mark.parametrize("first", ["off_folders", "allow_folders"])
def test_what_was_said_before_a_folder_was_turned_on_is_never_captured(user, model, first, forked):
    user.set(**{first: user.repo if first == "off_folders" else user.root / "other"})
    session = parent = user.conversation()
    session.ask(RULE)
    session.answer("Zebra stays.")
    user.set(**{first: None})
    if forked:
        session = user.conversation()
        session.transcript.write_bytes(parent.transcript.read_bytes())
    session.ask(OTHER)
    session.answer("Done.")
    session.end()
    user.finish_jobs()
    user.run("backfill", "--yes")
    assert ("Zebra" in sent(model), "pnpm" in sent(model)) == (False, True)


@pytest.mark.parametrize(
    ("pattern", "covered"),
    [
        ("~/clients/*", ["clients/north", "clients/north/api", "clients/.old", "elsewhere"]),
        ("~/secret-*", ["secret-x"]),
        ("~/**/api", ["clients/north/api"]),
        ("~/clients/[mn]ort?", ["clients/north", "clients/north/api"]),
        ("~/[id]", ["[id]"]),
    ],
)
def test_a_rule_may_have_wildcards(user, pattern, covered):
    names = ["app", "clients", "clients/north", "clients/north/api", "clients/.old", "elsewhere", "secret-x", "[id]"]
    for name in names:
        (user.root / name).mkdir(exist_ok=True)
    (user.root / "clients/linked").symlink_to(user.root / "elsewhere")
    for setting, applies in {
        "off_folders": lambda rule: rule.off,
        "local_folders": lambda rule: rule.local,
        "allow_folders": lambda rule: not rule.off,
        "no_capture_folders": lambda rule: not rule.capture,
        "no_recall_folders": lambda rule: not rule.recall,
    }.items():
        assert user.run("config", "set", setting, pattern).err == ""
        assert [name for name in names if applies(user.workspace(user.root / name).rule)] == covered
        user.run("config", "unset", setting)


@pytest.mark.parametrize(("pattern", "warns"), [("~/app/*", False), ("~/ap/*", True)])
def test_doctor_warns_of_a_pattern_only_if_its_folder_is_missing(user, pattern, warns):
    assert ("does not exist" in user.run("doctor", check=False, MEMDESK_OFF_FOLDERS=pattern).out) == warns
