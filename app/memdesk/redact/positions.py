"""Passwords that only their position gives away: in a command, a call, a file's line or a table."""

import re
from collections.abc import Iterator

from memdesk.redact import values
from memdesk.redact.assignments import SECRET_KEY, read_value
from memdesk.redact.spans import Span, pattern

_ARGS = r"\b[^\n|;&]{0,200}?\s"
_ARG = r"""(?:"[^"\n]{1,80}"|'[^'\n]{1,80}'|[^\s"']{1,200}) """
_PROGRAMS = {
    # What stands before a password. A pattern is tried only on a text that holds one of the words in its key.
    "mysql|mariadb|7z|rar ": rf"\b(?:mysql\w{{0,6}}|mariadb(?:-dump)?|7za?|(?:un)?rar){_ARGS}-p(?=\S)",
    "sshpass| login|keychain": rf"\b(?:sshpass|(?:docker|podman|az|oc|cf|registry) login|\w+-keychain){_ARGS}-p ?",
    "mongo": rf"\bmongo\w{{0,7}}(?= -| mongo){_ARGS}-p ?",
    "redis-cli|setuser": rf"\bredis-cli{_ARGS}(?:-a|AUTH) |\b(?i:acl setuser){_ARGS}>",
    "sqlcmd|bcp |zip|mosquitto": rf"\b(?:sqlcmd|bcp|(?:un)?zip|mosquitto_[ps]ub){_ARGS}-P ?",
    "ldap|security add": rf"\b(?:ldap[a-z]{{3,6}}|security add-\w{{1,9}}-password){_ARGS}-w ",
    "curl|http |lftp": r"\b(?:curl|http|lftp) [^|;]{0,400}?(?<=\s)(?:-[a-zA-Z]{0,4}u ?|--(?:proxy-)?user[ =]|-a "
    r"""|--auth[ =])["']?[^\s:,"']{0,80}[:,]""",
    "identified": r"(?i)identified (?:with \w{1,40} )?by (?=['\"]|[^\s;]{1,80};)",
    "set password|addlogin": r"(?i)set password for \S{1,80} ?= ?(?:password\()?|sp_addlogin \S{1,80}, ?",
    "rabbitmqctl|mc alias": rf"\b(?:rabbitmqctl (?:\w+_user|change_password) |mc alias set {_ARG}{_ARG}){_ARG}",
    "env |setx ": r"(?m)^[ \t]{0,20}(?:ENV|setenv|setx) [A-Z_]{0,40}(?:SECRET|PASSWORD|TOKEN|API_KEY) ",
    "wpa_passphrase": rf"\bwpa_passphrase (?!=){_ARG}",
    "net use": rf"\bnet user {_ARG}(?=\S{{1,80}} /)|\bnet use{_ARGS}/user:\S{{1,80}} (?![/*])",
    "passwd -": rf"\b(?:ht|mosquitto_)passwd(?: -\w)? -\w{{0,3}}b\w{{0,3}} (?:\S{{0,80}}(?:[./]|passwd)\S*+ )?{_ARG}",
    "chpasswd": r"""\becho ["']?[\w.-]{1,40}:(?=[^\n|]{1,100}\| ?(?:sudo )?chpasswd)""",
    "sudo -s|stdin|kinit|cryptsetup": r"\b(?:echo(?: -n)?|printf(?: '?%s'?)?) (?=[^\n|]{1,100}\|[^\n|;&]{0,100}?"
    r"(?:sudo -S|passw\w{1,3}[- ]+stdin|kinit|cryptsetup))",
    "openssl|pass:": rf"""\bopenssl{_ARGS}-[kK] |-[\w-]{{0,10}}pass(?:in|out|word)? ["']?pass:""",
    "ssh-keygen|snmp": rf"\bssh-keygen{_ARGS}-[NP] |\bsnmp[a-z]{{3,8}}{_ARGS}-[cAX] ?",
    "smbclient|rpcclient": rf"""\b(?:smb|rpc)client{_ARGS}-U ?["']?[^\s%]{{1,80}}%""",
    "sqlplus|expdp|impdp": r"\b(?:sqlplus|expdp|impdp)(?: -\w)? \w{1,40}/",
    "vault |securestring": r"\bvault (?:login|operator unseal) (?=[^\s=]{9,100}(?:\n|$))|To-SecureString(?: -String)? ",
    "secret set|securestring|secret-": rf"\b(?:secret set|put-parameter|\w+-secret){_ARGS}(?:--body|--value|-b"
    r"|--secret-string)[ =]",
    "--from-literal": r"--from-literal[ =](?![\w-]{0,40}(?i:user|name|host|port|env|level|mode))[\w.-]{1,60}=",
    "community": r"\b(?:snmp-server community|r[ow]community6?|snmp community) ",
    "key-string|shared-key|isakmp": r"(?m)^[ \t]{0,20}(?:key-string|pre-shared-key|crypto isakmp key)(?: \d)? ",
    "enable |username ": r"(?m)^ {0,9}(?:enable|username [^\n]{1,40}) (?:secret(?: \d)?|password \d) ",
    "/p |/p:": rf"\b(?:signtool|xfreerdp){_ARGS}/p[ :]",
    "send": r"""(?i)expect[^\n]{0,40}pass[^\n]{0,26}\s{1,20}[\w.]{0,20}send(?:line)?[ (](?:-- )?(?=["'])""",
    "machine |default login": r"\b(?:machine \S{1,100}|default)\s{1,9}login \S{1,100}\s{1,9}password ",  # .netrc
    ":": r":(?<=[\w*]:)(?:\d{4,5}|\*):(?:[A-Za-z_*][\w*.@-]{0,60}:){1,2}(?=[^\s:]{2,100}(?!\S))",  # .pgpass, proxies
    "{plain}|pragma ": r"\{PLAIN\}|(?i:pragma (?:re)?key) ?= ?",
}
_HINTS = [(hint, source) for hints, source in _PROGRAMS.items() for hint in hints.split("|")]

_ACCOUNT = r"(?i)admin|root|user|login|passw|account|cred|auth|unlock|crypt|operator|vpn|keystore|jdbc|\w@\w| -u "
_COMMAND = r"(?:\.[/\\]|bin/)[\w./\\-]{1,80} |\.(?:sh|py|rb|ps1|[jt]s|php|jar) |(?:run|yarn|artisan) | (?=--?\w)"
_ARGUMENT = r"""(?:"([^"\n]{1,99})"|'([^'\n]{1,99})'|([^\s"'`|;&]{0,99}[^\s"'`|;&.,)])) *"""
_PROSE = frozenset("a after and as before by for from in is of on so the then to when with".split())
_OTHER_USE_OF_P = r"\b(?:mkdir|mysql\w*|mariadb|journalctl|docker|podman|cargo|git|pytest|tsc|np?x|nix|claude|cp)\b"
_ITEM = (
    r"""[bfr]?"([^"\n]{0,200})"(?:\.\w{1,20}\(\))?|[bfr]?'([^'\n]{0,200})'|\{[^{}\n]{0,200}\}"""
    r"""|[^\s,"'()\[\]][^\n,"'()\[\]]{0,80}+(?:\([^()\n]{0,80}\)|\[[^\]\n]{0,80}\])?"""
)
_ITEMS = rf"[(\[](?=\s{{0,20}}((?:(?:{_ITEM}),?\s{{0,20}}){{1,12}}+)[)\]])"
_OPENING_CALL = r"(?i)(?:pass|pw|crypt|unlock|secure|\.auth\b)[\w.]* ?=? ?$"  # Can take the password first.
_LOGIN_CALL = r"(?i)(?:log_?[io]n|sign_?in|auth(?!ors?\b|orize|\w*\.)|cred|passw|pw|crypt|wifi|keystore)[\w.]* ?=? ?$"
_CONNECTING_CALL = r"(?i)(?:bind|(?:create|add)\w*user|connect|ftp|smtp|imap|ssh|mysql|pdo|redis|client)[\w.]* ?=? ?$"
_CONSTRUCTOR = (
    r"(?:\b[A-Z]\w+(?<![Ii][Dd])|(?i:client|init|config|setup|api|auth|sign|hmac)\w*|\.[Nn]ew|(?i:client|api) :?= \w+)$"
)
_USER_ITEM = r"""(?i)[\w$.]*(?:user(?:_?name)?|login|email|ssid)|["'](?:admin|root|sa|\w+user|\S+@\S+)["']"""
_ACCOUNT_LINE = r"""(?m)^(?:[a-z][\w.@-]{1,40}:|"[\w.@-]{1,40}" ")([^\s:"/]{6,80})"?\r?$"""
_ACCOUNT_LIST = r"secret|passw|cred|user[sl]|login|auth|account"
_MAY_HAVE_COLUMN = r"(?:pass\w{0,6}|pwd?|psk|pin|secret|token|key)\W{0,3}?(?:[|,;\t\n]|  )"
_SECRET_COLUMN = rf"(?i)\W*(?:\w+[ _]){{0,2}}(?:pass(?:word|wd|phrase|code)?|pwd?|psk|pin|({SECRET_KEY}|token))\W*"


def find_by_position(text: str, folded: str) -> Iterator[Span]:
    spans = list(_find_in_commands(text))
    for source in {source for hint, source in _HINTS if hint in folded}:
        position = 0
        while found := pattern(source).search(text, position):
            (start, position), _ = read_value(text, found.end())
            spans.append((start, position))
    if "'" in text or '"' in text:
        spans += _find_in_calls(text)
    for line in pattern(_ACCOUNT_LINE).finditer(text):
        # An image and its tag look like `user:password`, so a plain value needs a word about accounts above it.
        is_listed = re.search(_ACCOUNT_LIST, folded[max(line.start() - 200, 0) : line.start()])
        if _fills_password_slot(line[1]) if is_listed else values.looks_like_password(line[1]):
            spans.append(line.span(1))
    if "\n" in text and pattern(_MAY_HAVE_COLUMN).search(folded):
        spans += _find_in_tables(text)
    return ((start, end) for start, end in spans if values.is_literal(text[start:end]) and text[start] != "-")


def _find_in_commands(text: str) -> Iterator[Span]:
    """The arguments of scripts, and those of any program from its first option on."""
    position = 0
    while start := pattern(_COMMAND).search(text, position):
        position = start.end()
        while (argument := pattern(_ARGUMENT).match(text, position)) and argument[3] not in _PROSE:
            command = re.split(r"[\n|;&`]", text[max(start.start() - 40, position - 200, 0) : position])[-1]
            position, group = argument.end(), argument.lastindex or 0
            if _is_secret_argument(command, argument[group], is_first=argument.start() == start.end()):
                yield argument.span(group)


def _is_secret_argument(command: str, value: str, *, is_first: bool) -> bool:
    if len(value) < 5 or pattern(r"[-./~]|[\w.-]{3,}/[a-z]").match(value) or pattern(_OTHER_USE_OF_P).search(command):
        return False
    if value.isdigit():
        return bool(re.search(r"(?:\b|_)(?:pin|t?otp|[2m]fa)(?:\.\w+)? $", command))
    about_account, after_option = bool(pattern(_ACCOUNT).search(command)), re.search(r" --?[\w-]+ $", command)
    if command.endswith((" -p ", " -P ", " -pw ", " -W ")):  # As often a port, a profile or a path.
        if re.search(r" (?:-[uU]|--user\w*)[ =][^\s:]+ -\w+ $", command):
            return _fills_password_slot(value)
        return values.could_be_password(value) or _is_strong(value) or (about_account and values.is_noun(value))
    if about_account and not after_option and (not is_first or re.search("pass|unlock|crypt|reset", command)):
        return (values.could_be_password(value) or _is_strong(value)) and not values.has_id_prefix(value)
    may_be_id = after_option and not command.endswith((" -k ", " -t ")) and values.is_generated(value)
    return values.looks_like_password(value) and not may_be_id and not (value.islower() and "-" in value)


def _find_in_calls(text: str) -> Iterator[Span]:
    """Quoted arguments of calls, and items of tuples, of lists and of SQL's `VALUES`."""
    header: list[str] = []
    for bracket in pattern(_ITEMS).finditer(text):
        before = text[max(bracket.start() - 60, 0) : bracket.start()]
        items = list(pattern(_ITEM).finditer(text, *bracket.span(1)))
        is_row = before.rstrip().lower().endswith(("values", "),", "],")) and len(header) == len(items)
        header = header if is_row else [item[0] for item in items]
        for place, item in enumerate(items):
            value, previous = item[item.lastindex or 0], items[place - 1][0] if place else ""
            in_column = is_row and _is_secret_cell(header[place], value)
            if item.lastindex and (in_column or _is_secret_item(before, previous, value, place)):
                yield item.span(item.lastindex)


def _is_secret_item(function: str, previous: str, value: str, place: int) -> bool:
    if len(value) < 6 or previous.endswith("=") or value.endswith("."):
        return False
    if len(value) >= 20 and values.is_generated(value) and pattern(_CONSTRUCTOR).search(function):
        return not (values.has_id_prefix(value) or values.is_public(value) or re.search(r"[:. ]|-.{4}-|^/", value))
    connects = pattern(_CONNECTING_CALL).search(function)
    is_third = connects and place == 2 and re.fullmatch(r"""["'][a-z]+["']""", previous)  # host, user, password
    after_user = is_third or pattern(_USER_ITEM).fullmatch(previous)
    if (after_user and (connects or "passw" in function)) or (previous and pattern(_LOGIN_CALL).search(function)):
        return _fills_password_slot(value)
    if after_user or (previous and connects) or pattern(_OPENING_CALL).search(function):
        return values.could_be_password(value) or values.could_be_password(re.sub("(?<=[a-z])(?=[A-Z])", " ", value))
    return bool(previous) and values.looks_like_password(value) and not values.is_generated(value)


def _find_in_tables(text: str) -> Iterator[Span]:
    """Cells under a header such as `password`, in Markdown, CSV or aligned columns."""
    header: list[str] = []
    for line in re.finditer(r"(?m)^(?=.*\w).+", text):
        sign = next((sign for sign in "|\t,;" if sign in line[0]), "")
        cells = list(re.finditer(rf"(?:^|(?<=[{sign}]))[^{sign}]*" if sign else r"\S+(?: \S+)*", line[0]))
        if len(cells) != len(header):
            names = [cell[0].strip() for cell in cells]
            is_header = len(names) > 1 and all(re.fullmatch(r"[^\d:=(){]{0,30}", name) for name in names)
            header = names if is_header and any(map(pattern(_SECRET_COLUMN).fullmatch, names)) else []
            continue
        for name, cell in zip(header, cells, strict=True):
            if _is_secret_cell(name, value := cell[0].strip(" \r`\"'*")):
                start = line.start() + cell.start() + cell[0].index(value)
                yield start, start + len(value)


def _is_secret_cell(name: str, value: str) -> bool:
    if not (column := pattern(_SECRET_COLUMN).fullmatch(name)) or name == "PASS":  # `PASS` is the result of a test.
        return False
    return values.looks_like_password(value) or values.is_generated(value) if column[1] else _fills_password_slot(value)


def _fills_password_slot(value: str) -> bool:
    """Where little but a password can stand, a plain word is one too."""
    if " " in value:
        return values.is_phrase(value, may_be_sentence=True)
    is_word = bool(re.fullmatch(r"[\w-]{4,}", value)) and values.is_unusual(value.replace("-", ""))
    return is_word or values.is_made_up(value.lstrip("$@#")) or values.could_be_password(value) or _is_strong(value)


def _is_strong(value: str) -> bool:
    """Both cases, a digit and any signs, even those of code, as a password rule demands. No path or file is like it."""
    return bool(re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?!.*(?:[a-z]{3}[/=]|\.[a-z]{2,4}$))\S*[^\w.-]\S*", value))
