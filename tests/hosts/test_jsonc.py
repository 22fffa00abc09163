import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.hosts.jsonc import loads, rewrite

TEXTS = st.sampled_from(["a", "b", "http://x", "/* no */", '"', "\\", "é,:}"])
VALUES = st.recursive(
    st.none() | st.integers(2, 9) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(TEXTS, VALUES, max_size=3)


def commented(value, newline="\n"):
    lines = json.dumps(value, indent="\t").split("\n")
    return "".join(f'/* c{n}a " */{line} // c{n}b , }}{newline}' for n, line in enumerate(lines))


@given(OBJECTS, OBJECTS)
def test_any_change_gives_the_wanted_value(before, after):
    for text in (commented(before), json.dumps(before)):
        assert loads(rewrite(text, after)) == after


@given(OBJECTS, VALUES, st.sampled_from(["\n", "\r\n"]))
def test_adding_and_then_removing_leaves_every_byte(before, added, newline):
    before |= {"list": [1]}
    for text in (commented(before, newline), json.dumps(before), f"\ufeff{json.dumps(before, indent=4)}"):
        assert rewrite(rewrite(text, before | {"new": added, "list": [1, added]}), before) == text


@given(OBJECTS)
def test_comments_outlast_what_they_stand_in(before):
    text = commented(before)
    assert sorted(re.findall(r"c\d+[ab]", rewrite(text, {}))) == sorted(re.findall(r"c\d+[ab]", text))


@pytest.mark.parametrize("text", ['{"a": 1,}', "{} /* open", '{"a": "open // }', "{a: 1}"])
def test_what_the_agents_refuse_is_refused(text):
    with pytest.raises(ValueError, match="char"):
        loads(text)
