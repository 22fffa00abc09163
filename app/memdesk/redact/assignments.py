"""Secrets that a name gives away: assignments, headers and the options of commands."""

from collections.abc import Iterator

from memdesk.redact.passphrases import is_coined
from memdesk.redact.randomness import is_made_up, is_random
from memdesk.redact.spans import MASK, Span, pattern

_Cued = tuple[tuple[tuple[str, ...], str], ...]
"""Patterns, each with words of which a text must hold one for it to be tried."""

_VALUE = (
    r"""(?:\\?"(?P<double>(?:[^"\\\n]|\\[^"\n]){1,500})\\?"|'(?P<single>[^'\n]{1,500})'|["'`]?(?P<bare>[^\s"'`\\]+))"""
)
_NAME = (
    r"(?:pass(?:word|wd|phrase|code)?|pwd?|secret|token|key|auth|cred(?:ential)?s?|salt|pepper|psk|pin|pat|sig"
    r"(?:nature)?|sessionid)(?:[_-]?(?:base|value|prod|dev|test|staging|live|old|new|\d{1,2}))?"
)
_ASSIGNMENT = (
    _NAME
    + r"""(?:\\?["'`]\]?|\*\*)?(?P<sign>[ \t]{0,20}(?:(?:: ?str(?:ing)? )?=>?|:=|:\*\*|[:：])(?![=:])[ \t]{0,20}"""
    r"""(?:[|>]-?\r?\n[ \t]{1,40})?|\r?\n[ \t]{1,40}value: |>(?=[^<\s]{1,200}</)|["'], ?(?=["'])|\((?=["'])| {1,3})"""
)
_STRONG = (
    r"pass(?:word|wd|phrase|code)|(?<![a-z])(?:db|pg|ssh|require|store|key)?pass|[_.-]pwd?|^pw|secret|psk|master.?auth"
    r"|(?:api|access|secret|private|signing|encryption|master|license|account|app|auth|client|hmac).?key"
    r"|(?:api|access|auth|refresh|bearer|bot|session|private|[a-z]_).?token"
)
_HARMLESS = r"(?i)cache|primary|foreign|sort|partition|idempotency|public|object|s3|monkey|hotkey|spin"
_LOOK_UP = r"(?i)get|read|load|fetch|find|has(?!h)|delete|remove|rotate|require|prompt|ask|input|(?:^|\.)secret$"
"""A function with such a name is given the name of a secret, or a prompt, and not the secret."""
_REFERENCE = (
    r"\$\{?[A-Za-z_]+\d?\}?(?![\w!@#])|\$[({]|\$[A-Z_\d]+$|\$\d$|%\(|%s|%\w+%|[{<\[(]|[*x•.…_-]+$|[|>~!]-?$|!(?:Ref"
    r"|Sub|vault)|\.{0,2}/[a-z.]|~/|\w+://|arn:|(?i:your|my)[-_][A-Za-z_-]+$|[A-Z][A-Z\d]*(?:_[A-Z\d]+)+$|\W+$|#\{"
    r"|(?i:true|false|null|none|nil|undefined|yes|no|on|off|required|optional|string|str|bytes|text|include|omit|read"
    r"|write)$"
)
_EXPRESSION = r"[A-Za-z_][\w.:]*(?:[(\[<].*|!|\?)$|[A-Za-z_]\w*(?:\??\.[A-Za-z_]+)+$|&?[a-z]+(?:_[a-z]+)+$"
_HEADERS: _Cued = (
    (("authorization",), r"""authorization\\?["']?\]?\s?[:=,] ?\\?["']?"""
     r"""(?:(?:bearer|basic|token|digest|apikey|key|bot) )?"""
     r"""(?!(?:bearer|basic)\b)(?![a-z]{1,15}\b(?![-\w]))([\w+/=.~:-]{6,})"""),
    (("bearer ",), r"\bbearer ((?=[\w.~+/-]{0,60}\d)[\w.~+/-]{7,}[\w=]=?)"),
    (("cookie",), r"""(?:cookie["']?: ?|--cookie )["']?([\w.-]{1,80}=[^\s;"'\\]+(?:; ?[\w.-]{1,80}=[^\s;"'\\]+)*)"""),
)  # fmt: skip
_LINE = r"\b[^\n|;&]{0,200}?\s"
_OPTIONS: _Cued = (
    (("mysql", "mariadb"), r"\b(?:mysql\w{0,6}|mariadb(?:-dump)?)" + _LINE + r"-p(?=\S)"),
    (("7z",), r"\b7za?" + _LINE + r"-p(?=\S)"),
    (("sshpass", " login", "mongo"), r"\b(?:sshpass|(?:docker|podman|az|oc|cf|registry) login"
     r"|mongo(?:sh|dump|restore)?(?= -| mongo))" + _LINE + r"-p ?"),
    (("redis-cli",), r"\bredis-cli" + _LINE + r"(?:-a|AUTH) "),
    (("sqlcmd", "zip", "mosquitto"), r"\b(?:sqlcmd|(?:un)?zip|mosquitto_[ps]ub)" + _LINE + r"-P ?"),
    (("ldap",), r"\bldap[a-z]{3,6}" + _LINE + r"-w "),
    (("curl", "http"), r"""\b(?:curl|https?(?= ))\b[^|;]{0,400}?\s"""
     r"""(?:-[a-zA-Z]{0,4}u ?|--(?:proxy-)?user[ =]|-a |--auth[ =])["']?[^\s:"']{0,80}:"""),
    (("identified",), r"(?i:identified (?:with \w{1,40} )?by) (?=['\"])"),
    (("rabbitmqctl",), r"\brabbitmqctl (?:add_user|change_password|authenticate_user) \S{1,80} "),
    (("mc alias",), r"\bmc alias set \S{1,80} \S{1,200} \S{1,80} "),
    (("wpa_passphrase", "net user"), r"\b(?:wpa_passphrase \S{1,80} |net user \S{1,80} (?=\S{1,80} /))"),
    (("chpasswd",), r"""\becho ["']?[\w.-]{1,40}:(?=[^\n|]{1,100}\| ?(?:sudo )?chpasswd)"""),
    (("sudo -s", "stdin"), r"\b(?:echo(?: -n)?|printf(?: '?%s'?)?) (?=[^\n|]{1,100}\|[^\n|;&]{0,100}?"
     r"(?:sudo -S|--password-stdin|passwd --stdin))"),
    (("openssl",), r"\bopenssl" + _LINE + r"-[kK] "),
    (("pass:",), r"""-(?:[\w-]{0,10}pass(?:in|out|word)?) ["']?pass:"""),
    (("ssh-keygen",), r"\bssh-keygen" + _LINE + r"-[NP] "),
    (("smbclient", "rpcclient"), r"""\b(?:smb|rpc)client""" + _LINE + r"""-U ?["']?[^\s%]{1,80}%"""),
    (("sqlplus", "expdp", "impdp"), r"\b(?:sqlplus|expdp|impdp)(?: -\w)? \w{1,40}/"),
    (("-u ", "--user"), r"(?:^|(?<=[\n|;&]))(?![^\n|;&]{0,200}?\b(?:mysql|mariadb|journalctl|docker))[^\n|;&]{0,200}?\s"
     r"(?:-[uU]|--user(?:name)?)[ =][^\s:]{1,80} -[pP] (?![\d:.]+(?:/\w+)?(?:\s|$))"),
    (("vault login",), r"\bvault login (?=[^\s=]{9,100}(?:\n|$))"),
    (("securestring",), r"(?i:ConvertTo-SecureString(?: -String)?) "),
    (("secret set",), r"\bsecret set" + _LINE + r"(?:--body|--value|-b)[ =]"),
    (("--from-literal",), r"--from-literal[ =](?![\w-]{0,40}(?i:user|name|host|port|env|level|mode))[\w.-]{1,60}="),
    ((":5432:",), r"(?m)^[\w.*-]{1,100}:5432:[\w*-]{1,60}:[\w*-]{1,60}:"),
    (("community",), r"\b(?:snmp-server community|r[ow]community6?|snmp community) "),
    (("snmp",), r"\bsnmp[a-z]{3,8}" + _LINE + r"-[cAX] ?"),
    (("rootpw", "bindpw", "psk", "key-string", "shared-key", "enable secret", "isakmp"),
     r"(?m)^[ \t]{0,20}(?:rootpw|bindpw|wpa-psk|key-string|pre-shared-key|enable secret|crypto isakmp key)(?: \d)? "),
    (("auth(", "credential(", "credentials("), r"""(?i:auth|credentials?)\(["'][^"'\n]{1,80}["'], ?(?=["'])"""),
    (("signtool",), r"\bsigntool" + _LINE + r"/p "),
    (("send",), r"(?i:expect[^\n]{0,40}ass(?:word|phrase)[^\n]{0,20}\s{1,20}[\w.]{0,20}send(?:line)?)"
     r"""[ (](?:-- )?(?=["'])"""),
    (("net use",), r"\bnet use" + _LINE + r"/user:\S{1,80} (?![/*])"),
    (("htpasswd",), r"\bhtpasswd -\w{0,3}b\w{0,3} \S{1,200} \S{1,80} "),
)  # fmt: skip


def labelled(text: str, folded: str) -> Iterator[Span]:
    yield from _assignments(text, folded)
    for cues, source in _HEADERS:
        if any(cue in folded for cue in cues):
            yield from (
                found.span(1) for found in pattern(source).finditer(folded) if _is_literal(text[slice(*found.span(1))])
            )
    for cues, source in _OPTIONS:
        if any(cue in folded for cue in cues):
            position = 0
            while found := pattern(source).search(text, position):
                (start, position), _ = _value_at(text, found.end())
                if _is_literal(text[start:position]) and text[start] != "-":
                    yield start, position


def _value_at(text: str, position: int) -> tuple[Span, bool]:
    """The span of the value that starts here, and whether it is in quotes."""
    found = pattern(_VALUE).match(text, position, position + 4096)
    if not found or not found.lastgroup:
        return (position, position), False
    start, end = found.span(found.lastgroup)
    if found.lastgroup != "bare":
        return (start, end), True
    value = pattern(r"[&;,](?=[\w .-]{1,30}=)|</|&&").split(text[start:end], maxsplit=1)[0]
    return (start, start + len(value.rstrip(",;.)}]"))), False


def _is_literal(value: str) -> bool:
    """As opposed to a variable, a placeholder or a path."""
    return bool(value) and MASK[:-1] not in value and not pattern(_REFERENCE).match(value)


def _assignments(text: str, folded: str) -> Iterator[Span]:
    position = 0
    while found := pattern(_ASSIGNMENT).search(folded, position):
        position = found.end()
        lead = pattern(r"[\w.-]*").match(text[max(found.start() - 40, 0) : found.start()][::-1])
        name = (lead[0][::-1] if lead else "") + text[found.start() : found.start("sign")]
        sign = found["sign"]
        if sign.isspace() and not pattern(
            r"--?\w|requirepass|masterauth|.*[_.](?i:pass|secret|token|key|auth)|PASSWORD"
        ).match(name):
            continue
        if sign == "(" and (
            pattern(_LOOK_UP).search(name) or not pattern(_STRONG + "|set_?token").search(name.lower())
        ):
            continue
        (start, end), quoted = _value_at(text, position)
        if _is_secret(name, sign, text[start:end], quoted, text[end : end + 20].lstrip(" \t")):
            yield start, end
            position = end
        elif not quoted and end - start > 200:
            position = end  # Or each name inside a long value would have the rest of it read again.


def _is_secret(name: str, sign: str, value: str, quoted: bool, after: str) -> bool:
    if not _is_literal(value) or value.startswith("--") or (not quoted and value.endswith(":")):
        return False
    generated = is_random(value) or bool(pattern(r"[0-9a-fA-F-]{16,}").fullmatch(value))
    if pattern(_STRONG).search(name.lower()):
        return generated or is_made_up(value) or _is_plain_password(name, sign, value, quoted, after)
    if pattern(r"(?i)(?:.*[_.-])?(?:pin|pwd)\W*").fullmatch(name):
        return (value.isdigit() and len(value) > 3) or is_made_up(value)
    if name == "--token" and is_coined(value):
        return True
    if pattern(_HARMLESS).search(name):
        return False
    return generated or (len(value) > 7 and is_made_up(value) and name.lower().strip("\"'") != "key")


def _is_plain_password(name: str, sign: str, value: str, quoted: bool, after: str) -> bool:
    """Whether plain words after a name like `password` are its value, and not code, a type or a sentence."""
    if sign.isspace():
        option = (
            name.startswith("-") and "pass" in name and value not in ("to", "is", "flag", "option", "and", "or", "on")
        )
        if option or (is_coined(value) and pattern(r"--|[A-Z_]+$|aws_").match(name)):
            return True
        return name in ("requirepass", "masterauth") or (name == "PASSWORD" and quoted)
    if sign == "(":
        return bool(pattern(r"(?i)(?:set|with|\.)_?pass(?:word|wd|phrase)$").search(name)) and " " not in value
    if "," in sign or (value.isdigit() and len(value) < 4) or name.lower() == "pass":
        return False
    if quoted:
        return (
            " " not in value or "phrase" in name.lower() or name.isupper() or ("=" in sign and "pass" in name.lower())
        )
    if name.isupper() and sign == "=":
        return not pattern(r"[\w.]+[(\[]").match(value)
    if pattern(_EXPRESSION).match(value) or pattern(r"(?i)pass|pwd|secret|token|key|str$").search(value):
        return False
    if "=" in sign:
        return sign == "=" and after[:1] not in (",", ")")
    return after[:1] in ("", "\n", "\r", "<", "\\") and not pattern(r"(?:[A-Z][a-z]+){2,}").fullmatch(value)
