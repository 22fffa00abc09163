"""Every secret here is made up. Those with a vendor's shape are joined from pieces, so that scanners pass them."""

import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memdesk.model.conversation import Turn
from memdesk.model.records import Record
from memdesk.redact.redaction import redact, redact_record, redact_turns

ALNUM = string.ascii_letters + string.digits
COMMIT = "3f2a1bc9d8e7f6a5b4c3d2e1f0a9b8c7d6e5f4a3"
UUID = "3f6c1d52-8a47-4b0e-9c35-7d21e5a9b480"
KEY_EDGE = "-----{} RSA PRIVATE" + " KEY-----"


def generated(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def leaks(secret, text):
    size = min(len(secret), 8)
    return any(secret[start : start + size] in text for start in range(len(secret) - size + 1))


@pytest.mark.parametrize(
    "prefix",
    [
        "ghp_",
        "github_pat_",
        "glpat-",
        "xoxb-",
        "sk-ant-",
        "sk_live_",
        "ssk_test_",
        "SSK_LIVE_",
        "st_live_",
        "whsec_",
        "AIza",
    ],
)
def test_vendor_tokens_go_even_when_they_do_not_look_random(prefix):
    assert redact(f"see ({prefix}{'invalid0' * 3}).") == "see ([REDACTED])."


LABELLED = [
    "DB_PASSWORD={}",
    "export PGPASSWORD='{}' && psql",
    'password = "{}"',
    '{{"client_secret": "{}", "id": 1}}',
    '{{\\"password\\":\\"{}\\"}}',
    "db:\n  password: {}\n  port: 5432",
    "- name: DB_PASSWORD\n  value: {}",
    "<password>{}</password>",
    "spring.datasource.password={}",
    "Server=db;User Id=sa;Password={};Encrypt=true",
    "https://host/x?api_key={}&page=2",
    "postgres://app:{}@db.internal:5432/app",
    "redis://:{}@cache:6379/0",
    "mysql -u root -p{} shop",
    "tool --password {} --verbose",
    "curl -s -u admin:{} https://host",
    "sshpass -p {} ssh box",
    "docker login -u ci -p {} registry",
    "redis-cli -h cache -a {} ping",
    "CREATE USER app IDENTIFIED BY '{}';",
    "ALTER ROLE app WITH PASSWORD '{}';",
    "Cookie: theme=dark; sid={}",
    "the password is {}",
    "the password for the staging box is {}, don't share it",
    "pw's {} if you need it",
    "I changed the password to {}.",
    "use {} as the password",
    'the admin password is "{}" for now',
    "root pw is still {}",
    "password:\n{}",
]


@pytest.mark.parametrize("template", LABELLED)
@pytest.mark.parametrize("secret", ["pelicanmonday", "hunter2", "Tr0ub4dor-3", "maple-otter-lamp", generated(20)])
def test_a_label_gives_away_any_password(template, secret):
    assert not leaks(secret, redact(template.format(secret)))


SPOKEN = [
    "log in as dana with {} and check the page",
    "creds are dana / {}",
    "the login is dana:{}",
    "{} is the password",
    "user is analyst and you get in with {}",
    "{} should get you in",
    "when it prompts you, type {}",
    "the keystore unlocks with {}",
    "I reset the password this morning. It's now {}",
    "sign in with qa@example.com and {}",
    "connect as reporter using {}",
    "ssh in as deploy, it's {}",
    "the api key is {}",
    "Passwort ist {}",
    "数据库密码是{}，别外传",
]


@pytest.mark.parametrize("template", SPOKEN)
@pytest.mark.parametrize("secret", ["Falcon2291", "maple-otter-4417", "BlueHeron88", "p@ssW0rd!x", generated(12)])
def test_passwords_go_however_they_are_worded(template, secret):
    assert not leaks(secret, redact(template.format(secret)))


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("try {}", "Summer2031!"),
        ("it's {}", "Marmot-Ridge-7741"),
        ("set it to {} on both", "velvet-otter-9921"),
        ("wifi is {}", "Sunflower77"),
        ("STRIPE={}", "Ab3_x9-Kq2.Lm8Zp4Rt"),
        ("jdbc:oracle:thin:scott/{}@db:1521/x", "pelican"),
        ("app:{}@tcp(db:3306)/x", "pelican"),
        ("ok {} then", "tr0ub4dor"),
        ("here you go: {}", generated(32, "0123456789abcdef")),
        ("the token is {}", COMMIT),
        ("here's the token. {}", COMMIT),
        ("my api key: {}", UUID),
        ("the passphrase is {}", "correct horse battery staple"),
        ("the password is {} ok", "a(9;Zq/x.2"),
        ("the pin is {}", "482913"),
        ("Authorization: Basic {}", "YWRtaW46YWRtaW4="),
        ("-H 'Authorization: Bearer {}'", "abc123def456"),
        ("https://hooks.slack" + ".com/services/{}", "T000/B000/XXXXXXXX"),
        ("amqp://app:{}@mq/", "p@ss/w:rd#1"),
        ("got {} back", "ey" + "JhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln"),
        ("id {}", "AK" + "IA" + "EXAMPLEEXAMPLE00"),
        ("machine host login me password {}", "s3cretvalue"),
        ("login(page, 'qa', '{}')", "Falcon2291"),
    ],
)
def test_particular_secrets(template, secret):
    assert not leaks(secret, redact(template.format(secret)))


@pytest.mark.parametrize("alphabet", [ALNUM, ALNUM + "+/", ALNUM + "-_", ALNUM + "!@#$%^&*", ALNUM[:26] + ALNUM[52:]])
def test_generated_tokens_go_without_any_label(alphabet):
    secrets = [generated(length, alphabet, seed) for length in (20, 24, 32, 40) for seed in range(100)]
    assert sum(leaks(secret, redact(f"try {secret} and tell me")) for secret in secrets) <= 2


@pytest.mark.parametrize(
    "text",
    [
        f"the auth bug came in with commit {COMMIT}, so git revert --no-edit {COMMIT}",
        f"the token check broke in {COMMIT[:7]}; session id {UUID} shows it",
        f"{COMMIT} and {UUID}",
        f"image@sha256:{'9f8e7d6c' * 8}",
        "The password is hashed with argon2id, and the token is signed with RS256 or ed25519.",
        "the password is wrong. The password is in 1Password. The password is required.",
        "Passwords must be 12 characters, and the reset token expires after 15min.",
        "never log the password to stdout, and pass the token as a header",
        "smoke tests log in as qa-robot-01 on staging-eu-2, read the password from SMOKE_PASSWORD",
        "PGPASSWORD=$DB_PASSWORD psql; TOKEN=${CI_TOKEN}; api_key: ${{ secrets.API_KEY }}",
        "password = os.environ['DB_PASSWORD']\ntoken = request.headers.get('token')\nconnect(password=password)",
        "SECRET_KEY = os.environ.get('SECRET_KEY') or os.urandom(24)",
        "def login(user: str, password: str) -> Token:",
        "max_tokens=4096 key=name primary_key=True cache_key: profile42",
        "postgres://app:${DB_PASSWORD}@db/app, http://localhost:8080/a@b and git@host.example:team/app.git",
        "mysql -u root -p shop; mkdir -p build; docker run -p 8080:80 -u 1000:1000 app; docker login --password-stdin",
        "Authorization: Bearer $TOKEN, or Authorization: Bearer <token>",
        "getUserByIdV2 XMLHttpRequest Base64UrlEncoder OAuth2PasswordBearer",
        "test_login_2fa_flow ERR_OSSL_EVP_UNSUPPORTED",
        "src/auth/v2/LoginForm.test.tsx db/migrate/20240101120000_add_password_digest.rb main.8f1c22ab.js",
        "react@18.2.0 node@20 python3.12 x86_64-unknown-linux-gnu v1.2.3-rc.1",
        "HEAD~3 acme/portal#482 utf8mb4_0900_ai_ci",
        "login fails on iOS17 since PORT-311; use OAuth2 with http2 on k8s, see 2031-01-02T08:42:55Z",
        "the admin user is on postgres16 in us-east-1, connect with pgbouncer",
        "pod api-7d9f8b6c5d-x2k4p restarted; PASS src/auth.test.ts; 3 passed in 11.20s",
        "branch fix-login-4821 has release-notes-2031.md, System.Text.Json8 and Microsoft.VC143.CRT",
        "Token: the unit that a model reads. Secret: keep it out of git.",
        f"a file that starts with {KEY_EDGE.format('BEGIN')} is in the old format",
        "部署前必须先运行数据库迁移",
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text) == text


def test_what_stands_around_a_secret_stays():
    assert redact(f"URL=redis://:{generated(20)}@cache:6379/0 next") == "URL=redis://:[REDACTED]@cache:6379/0 next"
    assert redact('{"password":"pelican","user":"dana"}') == '{"password":"[REDACTED]","user":"dana"}'


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n"])
@pytest.mark.parametrize("kept", [slice(None), slice(3), slice(1, None)], ids=["whole", "no end", "no start"])
def test_private_keys_go_even_when_cut_off(newline, kept):
    lines = [KEY_EDGE.format("BEGIN"), "A" * 64, "B" * 64, KEY_EDGE.format("END")][kept]
    assert redact("Here:\n" + newline.join(lines) + "\nThat is all.").split() == [
        "Here:",
        "[REDACTED]",
        "That",
        "is",
        "all.",
    ]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("a <private>b</private> c", "a c"),
        ("a <PRIVATE>b\nb</Private> c", "a c"),
        ("a <private>b <private>b</private> b</private> c", "a c"),
        ("a <private>b", "a"),
        ("a </private> c", "a </private> c"),
    ],
)
def test_private_spans_are_dropped(text, left):
    assert redact(text).split() == left.split()


def test_a_secret_from_one_turn_goes_from_all():
    turns = [
        Turn(role="assistant", text="Trying pelicanmonday on postgres, for Project Walrus."),
        Turn(role="tool", text="POSTGRES_PASSWORD=postgres", command="./check pelicanmonday"),
        Turn(role="user", text="the password is pelicanmonday<private>Project Walrus</private>"),
    ]
    first, second, _ = redact_turns(turns)
    assert first.text == "Trying [REDACTED] on postgres, for [REDACTED]."
    assert second.command == "./check [REDACTED]"


def test_a_record_loses_secrets_in_every_field():
    record = Record(title="Use pelican", body="password=pelican", cues=("pelican fails",), tags=("db", "<private>x"))
    clean = redact_record(record)
    assert (clean.title, clean.body) == ("Use [REDACTED]", "password=[REDACTED]")
    assert (clean.id, clean.cues, clean.tags) == (record.id, ("[REDACTED] fails",), ("db",))


PIECES = [
    *["password", "token", " is ", "pw", "login", "Bearer ", "Cookie: ", "mysql -p", "curl -u ", "://", "hunter2", "İ"],
    *["<private>", "</private>", "[REDACTED]", KEY_EDGE.format("BEGIN"), KEY_EDGE.format("END"), COMMIT, generated(24)],
    *" \n=:@\"'\\/,.-(",
]


@settings(derandomize=True, max_examples=600, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=20).map("".join))
def test_redacting_twice_changes_nothing_more(text):
    once = redact(text)
    assert redact(once) == once


def test_plain_words_are_masked_after_a_secrets_name_and_a_space():
    assert (
        redact("ENV APP_SECRET three-plain-words\nENV SECRET_DIR /run/keys")
        == "ENV APP_SECRET [REDACTED]\nENV SECRET_DIR /run/keys"
    )
