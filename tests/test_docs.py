import re
import runpy
from pathlib import Path

import pytest

from memdesk.cli.commands import SECTIONS
from memdesk.text.markdown import sections

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def test_the_generated_references_are_current():
    for path, text in runpy.run_path(str(ROOT / "scripts/references"))["pages"]().items():
        assert path.read_text("utf-8") == text, "run scripts/references"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_exist(page):
    text = page.read_text("utf-8")
    for name, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.S)
    ):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in {section.anchor for section in sections(target.read_text("utf-8"))}, anchor
    commands = {name for section in SECTIONS.values() for name in section}
    assert set(re.findall(r"`memdesk ([a-z][a-z-]+)", text)) <= commands


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
