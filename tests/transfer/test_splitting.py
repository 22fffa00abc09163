import pytest

from memdesk.text.lessons import split_lessons

LONG = "It retries each charge for a day, and then tells the billing team about it"

CASES = {
    "a bullet keeps its headings, without the file's title": (
        "# Shop\n## API\n### Tests\n- Use real databases.\n- Never sleep.\n## Empty\n",
        ["API > Tests: Use real databases.", "API > Tests: Never sleep."],
    ),
    "and its lead-in": (
        "Never do these:\n\n- push to main\n- edit a lock file\n",
        ["Never do these: push to main", "Never do these: edit a lock file"],
    ),
    "and its sub-bullets and code": (
        "- Seed first.\n  - It takes a minute.\n\n  ```sh\n  # once\n  make seed\n  ```\n- Lint last.\n",
        ["Seed first.\n- It takes a minute.\n\n```sh\n# once\nmake seed\n```", "Lint last."],
    ),
    "and its exception": (
        "- Name fields in camel case.\n- Exception: settings.\n",
        ["Name fields in camel case.\nException: settings."],
    ),
    "a paragraph keeps its code and what refers back to it": (
        "Check it.\n\n```\nmake ci\n```\n\nThis takes a while.\n\nDeploy on Mondays.\n",
        ["Check it.\n\n```\nmake ci\n```\n\nThis takes a while.", "Deploy on Mondays."],
    ),
    "examples stay with their list": (
        "Types:\n- `feat`: new\n- `fix`: mended\n\nExamples:\n- `fix: a typo`\n",
        ["Types:\n- `feat`: new\n- `fix`: mended\n\nExamples:\n\n- `fix: a typo`"],
    ),
    "steps stay together": ("## Release\n1. Tag it.\n2. Push it.\n", ["Release:\n1. Tag it.\n2. Push it."]),
    "numbered rules do not": ("## Rules\n1. Tag it.\n2. Sign it.\n", ["Rules: Tag it.", "Rules: Sign it."]),
    "names stay together": (
        "- `api/` - the server\n- `web/` - the site\n- `gen/` - never edit it\n",
        ["- `api/` - the server\n- `web/` - the site", "`gen/` - never edit it"],
    ),
    "a row keeps its columns": (
        f"| Job | Note |\n|---|---|\n| a | b |\n| c | d |\n| dunning | {LONG} {LONG} |\n",
        ["- Job: a; Note: b\n- Job: c; Note: d", f"Job: dunning; Note: {LONG} {LONG}"],
    ),
    "lines without bullets": ("Use tabs.\nNever force.\nBe brief.\n", ["Use tabs.", "Never force.", "Be brief."]),
    "tags hide nothing": ("<important>\n- Sign it.\n- Test it.\n</important>\n", ["Sign it.", "Test it."]),
    "what says nothing": (
        "---\npaths: a\n---\n# CLAUDE.md\nThis file provides guidance to an agent.\n\n## Contents\n- [A](#a)\n"
        "  - [B](#b)\n\n<!-- a\nb -->\n\n@docs/a.md\n\n---\n\n## A\nRemember:\n### B\n-\n",
        [],
    ),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("document", "bodies"), CASES.values(), ids=CASES)
def test_a_document_is_split_into_lessons_that_stand_alone(document, bodies, newline):
    assert [lesson.body for lesson in split_lessons(document.replace("\n", newline)) if lesson.body] == bodies


def test_a_list_of_numbered_links_with_one_plain_item_is_split():
    links = "".join(f"- [{number}.0](#{number}0)\n" for number in range(60))
    assert [lesson.body for lesson in split_lessons(f"{links}- Older ones\n") if lesson.body] == ["Older ones"]


@pytest.mark.parametrize("above", ["## {}\n", "{}\n---\n", "{}:\n", "- {}\n"])
def test_a_very_long_heading_or_lead_in_is_kept_once(above):
    lessons = split_lessons(above.format("word " * 300) + "  - Use tabs.\n" * 50)
    text = "".join(lesson.body for lesson in lessons)
    assert (text.count("word"), text.count("Use tabs")) == (300, 50)


def test_a_title_does_not_say_the_opposite_of_its_lesson():
    [lesson] = split_lessons(f"## Git\n{LONG}. **Do not:**\n- Force a push. It loses work.\n")
    assert lesson.title == "Git: Do not: Force a push"
