"""Personal data, which is flagged for a person to judge and never removed."""

import re

_EMAIL = re.compile(r"(?<![\w.%+:/-])([\w.%+-]{1,64})@((?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24})(?![\w-]|:\S)")
_NOBODY = re.compile(
    r"(?i)(?:git|no-?reply|\w+)@\dx\..*|(?:git|no-?reply)@.*|.*[@.](?:example(?:\.\w+)?|test|invalid|local)"
)
_CARD = re.compile(r"(?<![\w.-])(?:[45]\d|3[47]|2[2-7]|6[025])\d\d(?:[ -]?\d){9,15}(?![\w-]|\.\d)")
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b")
_ID = re.compile(
    r"(?<![\w-])(?:(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}|[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D])(?![\w-])"
    r"|(?i:\b(?:passport|ssn|social security|national id|tax id)(?: number| no\.?)?(?: is|:)? [a-z]{0,2}\d{6,12}\b)"
)
_PHONE = re.compile(r"(?<![\w+.-])(?:\+[1-9](?:[ ()-]{0,2}\d){8,14}|(?:\(\d{3}\) ?|\d{3}-)\d{3}-\d{4})(?![\w-])")


def personal_data(text: str) -> list[str]:
    """The kinds found, each once."""
    found = {
        "email address": any(not _NOBODY.fullmatch(email[0]) for email in _EMAIL.finditer(text)),
        "phone number": bool(_PHONE.search(text)),
        "card number": any(map(_passes_luhn, _CARD.findall(text))),
        "bank account": any(map(_is_iban, _IBAN.findall(text))),
        "id number": bool(_ID.search(text)),
    }
    return [kind for kind, present in found.items() if present]


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(digit * 2, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(account: str) -> bool:
    account = account.replace(" ", "")
    return int("".join(str(int(sign, 36)) for sign in account[4:] + account[:4])) % 97 == 1
