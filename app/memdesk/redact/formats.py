"""Secrets that their own format gives away: vendors' tokens, credentials in URLs and private keys."""

import re
from collections.abc import Iterator

from memdesk.redact.spans import Span, pattern

_TAIL = r"[\w-]{8,}(?:\.[\w-]{8,})*"
_LONG_TAIL = r"[A-Za-z0-9]{24,}"
_VENDORS = {
    "1Password": r"ops_eyJ" + _TAIL,
    "age": r"AGE-SECRET-KEY-" + _TAIL,
    "Airtable": r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}",
    "Anthropic, OpenAI and others": rf"sk-(?:ant|proj|or|live|test)-{_TAIL}|sk-(?=[\w-]{{0,40}}\d)[\w-]{{16,}}",
    "Atlassian": r"AT[AC]TT[\w=-]{8,}",
    "AWS": r"(?:AKIA|ASIA)[A-Z0-9]{12,}",
    "Databricks": r"dapi[0-9a-f]{32}",
    "DigitalOcean": r"do[por]_v1_" + _TAIL,
    "Docker": r"dckr_pat_" + _TAIL,
    "Doppler": r"dp\.(?:st|pt)\.(?:\w{1,20}\.)?" + _TAIL,
    "GitHub": r"(?:gh[pousr]_|github_pat_)" + _TAIL,
    "GitLab": r"gl(?:pat|rt|dt|ptt|cbt)-" + _TAIL,
    "Google": r"(?:GOCSPX-|AIza|ya29\.|1//0)" + _TAIL,
    "Grafana": r"gl(?:sa|c)_" + _TAIL,
    "Groq": r"gsk_" + _LONG_TAIL,
    "HashiCorp": r"(?:hv[sb]|\w{14}\.atlasv1)\." + _TAIL,
    "Hugging Face": r"hf_" + _LONG_TAIL,
    "JSON Web Token": r"(?<![_-])eyJ[\w-]{8,}+(?:\.[\w-]+){1,4}",
    "Linear": r"lin_api_" + _TAIL,
    "Mailchimp": r"[0-9a-f]{32}-us\d+",
    "Mailgun": r"key-[0-9a-f]{32}",
    "Netlify": r"nfp_" + _LONG_TAIL,
    "New Relic": r"NRAK-" + _TAIL,
    "Notion": r"(?:ntn|secret)_" + _LONG_TAIL,
    "npm": r"npm_" + _LONG_TAIL,
    "Password hashes": r"(?:\$(?:2[aby]|argon2i?d?|[156y]|apr1)|pbkdf2_sha\d+)\$[\w$./+=,]{20,}|\{S?SHA\}[\w+/=]{20,}",
    "Perplexity": r"pplx-" + _LONG_TAIL,
    "Postman": r"PMAK-" + _TAIL,
    "PyPI": r"pypi-Ag" + _TAIL,
    "Replicate": r"r8_" + _LONG_TAIL,
    "SendGrid": r"SG\.[\w-]{12,}\.[\w-]{12,}",
    "Sentry": r"sntry[su]_" + _TAIL,
    "Shopify": r"shp(?:at|ss|ca|pa)_" + _TAIL,
    "Slack": r"(?:xox[a-z][-.]|xapp-)" + _TAIL,
    "Square": r"sq0(?:atp|csp)-" + _TAIL,
    "Stripe": r"(?:whsec_|rk_(?:live|test)_)" + _TAIL,
    "Supabase": r"(?:sbp_|sb_secret_)" + _TAIL,
    "Tailscale": r"tskey-" + _TAIL,
    "Telegram": r"(?:bot)?\d{8,10}:AA[\w-]{30,}",
    "Twilio": r"SK[0-9a-f]{32}",
    "Vectros": r"(?i:st_(?:live|test)_)[\w.-]*[\w-]|st_eyJ[\w.-]+",
    "xAI": r"xai-" + _LONG_TAIL,
}
_VENDOR_TOKEN = r"(?i:s?sk_(?:live|test)_)[\w.-]*[\w-]|(?<![A-Za-z0-9])(?:" + "|".join(_VENDORS.values()) + ")"
_IN_URLS = (
    r"(?:hooks\.(?:slack|zapier)\.com/[a-z]+|discord(?:app)?\.com/api/webhooks|office\.com/webhookb2)/([\w/@-]{8,})",
    r"(?:/(?:\w*hooks?|token|reset[\w-]{0,9}|invite|verify|hc-ping\.com)/|(?:infura\.io|alchemy\.com)/v\d/|[?&]code=)"
    r"(?=[\w-]{0,40}\d)(?![\w-]{0,40}[a-z]{4}[-_][a-z]{4})([\w=-]{20,})",
    r"""://[^\s/:\[\]"']{0,100}:(?!\d{1,5}[/?,"']|(?:\$[A-Z_a-z]+|\$?[{(<][^@]{1,80}[})>]|\*+|%s)@)"""
    r"""([^\s"'`]{1,200}?)@(?=[\w.\[$<{-])(?![^\s@,"'`]{0,60}@[a-z])""",
    r"://([\w-]{20,200})@",
    r"(?:thin:\w{1,40}/|\w:(?=[^\s:@/]{1,100}@(?:tcp\(|unix\(|(?!sha)[\w.-]{1,80}:\d\d)))(?![$%{<])([^\s:@]{1,100})@",
)
_KEY_EDGE = r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{0,5}"
_KEY_LINES = r"(?:(?:\s|\\[nr])*+(?:\d{1,6}[\t→])?(?:[\w-]{1,20}: [^\n\\]{1,80}|[\w+/=]{16,}|(?<=\n)[\w+/=]+$))*+"
_KEY_LINES_REVERSED = r"(?:(?:\s|[nr]\\)*+(?:(?!n\\)[A-Za-z0-9+/=])++(?=[ \t]*\n|n\\|$))*+"
_LONG_WORD = re.compile(r"(?<![!-~])(?![A-Za-z][a-z]*+\W?(?![!-~]))[!-~]{8,}")


def find_by_format(text: str) -> Iterator[Span]:
    yield from find_private_keys(text)
    for word in _LONG_WORD.finditer(text):
        yield from (found.span() for found in pattern(_VENDOR_TOKEN).finditer(text, *word.span()))
        if ".com/" in word[0] or "://" in word[0] or "@" in word[0]:
            for source in _IN_URLS:
                yield from (found.span(1) for found in pattern(source).finditer(text, *word.span()))


def find_private_keys(text: str) -> Iterator[Span]:
    """Whole blocks, and what is left of one that lost its first or last line."""
    if "PRIVATE KEY" not in text:
        return
    edges = list(pattern(_KEY_EDGE).finditer(text))
    floor = 0
    for edge, following in zip(edges, [*edges[1:], None], strict=False):
        if edge[1] == "END":
            above = pattern(_KEY_LINES_REVERSED).match(text[floor : edge.start()][::-1])
            if above and above.end() > 16:
                yield edge.start() - above.end(), edge.end()
        elif following and following[1] == "END":
            yield edge.start(), following.end()
        else:
            lines = pattern(_KEY_LINES).match(text, edge.end(), following.start() if following else len(text))
            if lines and lines[0]:
                yield edge.start(), lines.end()
        floor = edge.end()
