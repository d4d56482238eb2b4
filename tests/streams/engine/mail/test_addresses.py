import pytest

from streams.engine.mail.addresses import checked_address, checked_domain, listed


def test_a_list_as_people_paste_it_gives_bare_addresses():
    pasted = ' Ops@Example.com;"Night, Duty" <duty@example.com>,\r\no\'brien+x@mail.example.org;\u00a0'
    assert [checked_address(entry) for entry in listed(pasted)] == [
        "ops@example.com",
        "duty@example.com",
        "o'brien+x@mail.example.org",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "ops",
        "ops@example",
        "a b@example.com",
        "a@example.com b@example.com",
        "a@example.com\nBcc: b@example.org",
        "a%example.org@example.com",
        "example.org!a@example.com",
        '"a@example.org"@example.com',
        "a@example.org <b@example.com>",
        "a@[127.0.0.1]",
        "a@\u212aey.example",
        "a" * 250 + "@example.com",
    ],
)
def test_anything_but_one_plain_address_is_refused(text):
    with pytest.raises(ValueError, match="is not a mail address"):
        checked_address(text)


@pytest.mark.parametrize("text", ["", "*", "*.example.com", "com", "a@example.com", "example.com/x"])
def test_a_domain_is_no_pattern(text):
    with pytest.raises(ValueError, match="is not a domain"):
        checked_domain(text)
