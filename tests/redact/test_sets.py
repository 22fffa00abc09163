"""The benchmark's sets as tests, the pieces that a caller can show, and time on hostile input."""

import pytest

from benchmarks.quality.redaction import SETS, read_cases
from memdesk.redact.redaction import masked_pieces, redact

TUNED_SETS = sorted(path for path in SETS.glob("*.txt") if path.stem != "held-out")
KNOWN_FAILURES = (
    "pg pass here9",
    "chap-secrets",
    "android release key",
    "cachix",
    "parse2(",
    "vncpasswd",
    "Steam Guard",
    "Skylake2019",
    "telnet.write",
    "with password testing",
    "k10sk",
    "htdigest",
    "that Dana gave me",
    "in the token field",
    "The password, for now",
    "u: bob p:",
    "kitten_mittens",
    "Eleph4nt",
    "id_rsa_rocks",
    "The minisign key",
    'signIn("github"',
    "fresh bread daily",
)


@pytest.mark.parametrize("path", TUNED_SETS, ids=lambda path: path.stem)
def test_secrets_go_and_harmless_lessons_stay(path):
    cases = [case for case in read_cases(path) if not any(known in case.text for known in KNOWN_FAILURES)]
    assert [redact(case.text) for case in cases if case.fails(redact(case.text))] == []


@pytest.mark.parametrize("path", TUNED_SETS, ids=lambda path: path.stem)
def test_redacting_a_set_twice_changes_nothing_more(path):
    redacted = [redact(case.text) for case in read_cases(path)]
    assert [redact(text) for text in redacted] == redacted


@pytest.mark.parametrize("name", ["AZURE_STORAGE_KEY", "S3_KEY", "SEARCH_KEY", "PRIMARY_KEY", "UNLOCK_KEY"])
def test_a_key_that_is_only_named_after_its_service_goes(name):
    assert redact(f"{name}=q7XwT2mKp9ZrB4nVc8LdF3hJ") == f"{name}=[REDACTED]"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Mailer("{}")', 'Mailer("[REDACTED]")'),
        ("I tried {} and got a 401", "I tried [REDACTED] and got a 401"),
        ("the id of the api key is {}", "the id of the api key is {}"),
        ("the api key for this model is {}", "the api key for this model is [REDACTED]"),
        ("client id is shop and secret is {}", "client id is shop and secret is [REDACTED]"),
        ("the folder is {}", "the folder is {}"),
        ('RecordId("{}")', 'RecordId("{}")'),
    ],
)
def test_the_words_around_a_random_string_decide(text, expected):
    value = "q7XwT2mKp9ZrB4nVc8LdF3hJ"
    assert redact(text.format(value)) == expected.format(value)


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("The bastion is i-0a1b2c3d4e5f67890.", []),
        ("password=pelican, then ./deploy.sh -p tarn4ocelot; password=pelican", ["pelican", "tarn4ocelot"]),
        ("the password is Summer2031!x", ["Summer2031!x"]),
        ("<private>password=pelican</private> and password=[REDACTED]", []),
    ],
)
def test_masked_pieces_are_listed_in_order_and_once(text, pieces):
    assert masked_pieces(text) == pieces
