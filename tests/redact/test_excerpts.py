import pytest

from memdesk.redact.redaction import GAP, excerpt, redact

FILLER = "some ordinary output\n" * 60


def test_short_text_is_untouched():
    assert excerpt("password=pelican", 100) == "password=pelican"


def test_long_text_keeps_its_head_and_tail():
    short = excerpt(f"first\n{FILLER}last", 200)
    assert short.startswith("first\n")
    assert short.endswith("\nlast")
    assert len(short) <= 200 + len(GAP)


@pytest.mark.parametrize(
    "hidden",
    [
        "the password for the old staging box is walruswalrus, sorry",
        "use walruswalrus as the password",
        "postgres://app:walruswalrus@db/app",
        "<private>walrus and another walrus</private>",
        "-----BEGIN PRIVATE" + " KEY-----\n" + "walruswalruswalrus\n" * 50 + "-----END PRIVATE" + " KEY-----",
    ],
    ids=["label first", "label last", "url", "private", "key"],
)
def test_no_cut_exposes_a_secret(hidden):
    for shift in range(0, 130, 3):
        pad = "x " * (shift // 2) + " " * (shift % 2)
        for text in (f"{pad}{hidden}\n{FILLER}", f"{FILLER}{hidden}\n{pad}"):
            assert "walr" not in redact(excerpt(text, 200))
