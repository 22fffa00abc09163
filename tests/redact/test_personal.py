import pytest

from memdesk.redact.personal import personal_data


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("ask dana.k@acme-shop.io or dana@acme-shop.io", ["email address"]),
        ("call +44 20 7946 0958", ["phone number"]),
        ("paid with 4111 1111 1111 1111.", ["card number"]),
        ("send it to GB82 WEST 1234 5698 7654 32", ["bank account"]),
        ("SSN 123-45-6789, phone (202) 555-0143", ["phone number", "id number"]),
        ("clone git@github.com:acme/app.git and mail test@example.com about icon@2x.png", []),
        ("order 4111111111111112 at 1798879375923, on 2031-01-02, from 10.0.0.1, with react@18.2.0", []),
    ],
)
def test_kinds_are_named_once(text, kinds):
    assert personal_data(text) == kinds
