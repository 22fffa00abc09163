import pytest


@pytest.mark.parametrize(
    ("words", "last_line"),
    [
        ("serach x", "Error: No such command 'serach'. Did you mean 'search'?"),
        ("remember two words", "Put text of several words in quotes."),
        ("remember --frozen", "If that was meant as text, put -- before it."),
        ("search x --limt", "Did you mean"),
        ("undo --zzz", "No such option"),
    ],
)
def test_a_slip_gets_the_hint_that_fits_it(user, words, last_line):
    assert last_line in user.refused(*words.split()).splitlines()[-1]


def test_a_list_shows_a_records_headings_as_labels(user):
    user.store("## Problem\n401 after a minute\n\n## Cause\nThe TTL", title="Logins expire")
    assert "Problem: 401 after a minute Cause: The TTL" in user.run("search", "TTL").out
