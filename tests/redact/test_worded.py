"""Passwords made of words, which no look gives away. Every one is made up."""

import re

import pytest
from hypothesis import given, settings, strategies

from memdesk.model.conversation import Turn
from memdesk.redact import sentences
from memdesk.redact.redaction import redact, redact_after, redact_turns

WORDED = ["velvetcactus", "maple-otter-lamp", "BlueHeronLake", "sunflower42"]
SENTENCES = [
    "Logged in with {} and exported it.",
    "the zip opens with {}",
    "creds are dana / {}",
    "user dana, pass {}",
    "{} is the password for staging",
    "{} gets you into the vpn",
    "the password, if you need it, is {}",
    "Here's the password for the db\n{}\nnow run it",
    "password:\n```\n{}\n```",
    "**Password:** `{}`",
    "| password | {} |",
    "I rotated it, old one was {}",
    "wrong password, try {}",
    "the phrase is {}",
]
COMMANDS = [
    "rabbitmqctl add_user ingest {}",
    "echo 'bob:{}' | chpasswd",
    "echo {} | sudo -S ls",
    "openssl pkcs12 -in a.p12 -passin pass:{}",
    "sqlplus scott/{}",
    "cqlsh -u cassandra -p {}",
    "gh secret set DEPLOY --body {}",
    "kubectl create secret generic x --from-literal=db={}",
    'requests.get(url, auth=("bob", "{}"))',
    "db.example.com:5432:app:bob:{}",
    "ENV DB_PASS {}",
    'source.setPassword("{}");',
    "HTTPBasicAuth('bob', '{}')",
    "snmp-server community {} RO",
    "snmpwalk -v2c -c {} 10.0.0.1",
    "enable secret 0 {}",
    "signtool sign /f a.pfx /p {} a.exe",
    "net use Z: /user:bob {}",
    'expect "Password:"\nsend "{}"',
]


def agent(text):
    return Turn(role="assistant", text=text)


def user(text):
    return Turn(role="user", text=text)


@pytest.mark.parametrize("template", SENTENCES + COMMANDS)
def test_a_password_of_words_goes_from_its_place(template):
    assert {redact(template.format(secret)) for secret in WORDED} == {template.format("[REDACTED]")}


@pytest.mark.parametrize("template", SENTENCES)
def test_a_passphrase_goes_whole(template):
    assert redact(template.format("purple monkey dishwasher gravel")) == template.format("[REDACTED]")


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("same user, password {} (yes really)", "kittens"),
        ("log in as dana, password {}.", "tulips"),
        ("the creds are pi/{}", "raspberry"),
        ("it's admin/{} on the router", "admin123"),
    ],
)
def test_a_weak_password_goes_from_beside_its_account(template, secret):
    assert redact(template.format(secret)) == template.format("[REDACTED]")


@pytest.mark.parametrize(
    ("question", "answer"),
    [("Could you send me the one-time code?", "482913"), ("Enter passphrase:", "quiet harbor 9")],
)
def test_a_code_or_a_short_phrase_that_was_asked_for_goes(question, answer):
    assert redact_after([agent(question)], user(answer)) == "[REDACTED]"


def test_a_code_in_groups_goes_whole():
    assert redact("the recovery code is 1203 4471 9920, thanks") == "the recovery code is [REDACTED], thanks"


@pytest.mark.parametrize(
    "text",
    [
        "users sign in with Google, and the service authenticates with certificates",
        "the worker authenticates using DefaultAzureCredential",
        "volumes are encrypted with aes-256-gcm",
        "Bitwarden is the password manager",
        "password rules need better error messages",
        "the modal opens with animation-fade-slide",
        "Upgrading react-router-dom unlocks the new loaders",
        "login page: header / breadcrumbs",
        "journalctl -u nginx -p err; psql -U app -p 5433",
        "self.password = password",
        'getSecret("db2main"), map.containsKey("user1name") and getpass("Password: ")',
        "the user enters password twice. See admin/reports2024/index.html, then chown root:docker it",
        "same user, password unchanged",
        "the auth token comes in an httpx2.Response, see self.warn_on_401 for the login",
    ],
)
def test_talk_of_logging_in_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize("answer", ["{}", "sure, it's {}", "`{}`, thanks", "oh sorry. {}\nthen go on"])
@pytest.mark.parametrize("secret", ["tulip", *WORDED])
def test_the_answer_to_a_request_for_a_password_goes_and_so_does_its_echo(answer, secret):
    turns = [agent("What's the admin password?"), user(answer.format(secret)), agent(f"{secret} worked.")]
    expected = [answer.format("[REDACTED]"), "[REDACTED] worked."]
    assert [turn.text for turn in redact_turns(turns)[1:]] == expected
    assert [redact_after(turns[:place], turns[place]) for place in (1, 2)] == expected


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What's the admin password?", "skip"),
        ("What's the admin password?", "it's in team-shared-notes"),
        ("What's the admin password?", "no idea, ask Dana"),
        ("Enter passphrase:", "skip it"),
        ("Which branch?", "maple-otter-lamp"),
        ("How should I hash the password?", "pbkdf"),
    ],
)
def test_other_answers_stay(question, answer):
    assert redact_after([agent(question)], user(answer)) == answer


@settings(max_examples=200, derandomize=True)
@given(strategies.from_regex(sentences._PASSWORD_TALK))
def test_the_quick_check_for_talk_of_passwords_misses_none(text):
    assert re.search(sentences._MAY_BE_PASSWORD_TALK, text)
