import re
import runpy
import shlex
from contextlib import suppress
from itertools import dropwhile, groupby
from pathlib import Path
from types import SimpleNamespace

import click
import pytest
from markdown_it import MarkdownIt

from memdesk.cli.main import memdesk
from memdesk.config.caller import Caller
from memdesk.config.loading import field_of
from memdesk.model.errors import MemdeskError
from memdesk.text.markdown import sections

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("hooks/memdesk_hooks/*.md*")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(text):
    return [token for block in MarkdownIt().enable("table").parse(text) for token in block.children or [block]]


def broken_links(page):
    broken = []
    for token in tokens(page.read_text("utf-8")):
        link = token.attrGet("href") or token.attrGet("src")
        if not link or link.startswith(("http:", "https:")):
            continue
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (
            anchor and anchor not in {one.anchor for one in sections(target.read_text("utf-8"))}
        ):
            broken.append(link)
    return broken


def memdesk_calls(line):
    """The arguments of each `memdesk` in a line of shell."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars="|&;>")
    lexer.whitespace_split, lexer.commenters = True, ""
    for _, group in groupby(lexer, lambda word: word in ("|", "&&", ";", ">")):
        words = list(dropwhile(lambda word: re.match(r"[A-Z_]+=", word), group))
        if words[1:] and words[0] in ("memdesk", "scripts/memdesk"):
            yield words[1:]


def parse(line):
    """Raise as the command line would, and run nothing."""
    for words in memdesk_calls(re.sub(r"\s#\s.*", "", line)):
        with suppress(click.exceptions.Exit):  # --help
            root = memdesk.make_context("memdesk", list(words), obj=SimpleNamespace(caller=Caller.here()))
            name, command, arguments = memdesk.resolve_command(root, words)
            command.make_context(name, arguments, root)
        if words[:2] == ["config", "set"] and words[2:]:
            field_of(words[2])


def broken_commands(text):
    """A shell block's commands must be whole. In a sentence, values may be missing or stand for others."""
    broken = []
    for token in tokens(text):
        inline = token.type == "code_inline"
        if not inline and token.info not in ("sh", "bash"):
            continue
        for line in token.content.replace("\\\n", " ").splitlines():
            try:
                if "memdesk " in line:
                    parse(line)
            except (click.UsageError, MemdeskError) as error:
                if not (inline and isinstance(error, click.BadParameter)):
                    broken.append(f"{line}: {error}")
    return broken


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/references"))
    assert script["PAGE"].read_text("utf-8") == script["render"](), "run scripts/references"


@each_page
def test_links_and_anchors_lead_somewhere(page):
    assert broken_links(page) == []


@each_page
def test_the_commands_shown_parse(page):
    assert broken_commands(page.read_text("utf-8")) == []


def test_the_example_in_each_commands_help_parses():
    root = click.Context(memdesk)
    helps = [memdesk.get_command(root, name).help for name in memdesk.list_commands(root)]
    examples = "\n".join(re.findall(r"Example: (.*)", "\n".join(helps)))
    assert broken_commands(f"```sh\n{examples}\n```") == []


@pytest.mark.parametrize(
    "text",
    [
        "`memdesk serch`",
        "| a |\n|---|\n| `memdesk list --newest` |",
        "`memdesk config set distiler rules`",
        "```sh\nmemdesk import\n```",
        "```sh\nA_B=1 memdesk backfill --since yesterday  # it's wrong\n```",
        "```sh\necho key | memdesk set-token --nobody\n```",
    ],
)
def test_a_wrong_command_is_noticed(text):
    assert len(broken_commands(text)) == 1


def test_a_wrong_link_is_noticed(tmp_path):
    (page := tmp_path / "a.md").write_text("# Here\n\n[1](#here) [2](a.md#gone) [3](b.md) ![4](c.png) `[5](d.md)`")
    assert broken_links(page) == ["a.md#gone", "b.md", "c.png"]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
