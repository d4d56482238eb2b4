"""Mail addresses and domains. Only the standard library is imported, as workers use this too."""

import json
import re

LONGEST_ADDRESS = 254
_DOMAIN = r"(?:(?:[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]{0,61}[a-z0-9]|localhost)"
# No %, ! or quotes: servers read them as a route to another domain than the one that was checked.
_WORD = r"[a-z0-9#$&'*+/=^_`{|}~-]+"
_ADDRESS = re.compile(rf"{_WORD}(?:\.{_WORD})*@{_DOMAIN}", re.IGNORECASE | re.ASCII)
_NAMED = re.compile(r"[^<>@]*<([^<>]*)>")
_LISTED = re.compile(r'(?:"[^"\r\n]{0,200}"|[^,;\r\n])+')


def checked_address(text: str) -> str:
    """The bare address in lower case, so that one mailbox has one spelling. Raises ValueError."""
    address = text.strip()
    if named := _NAMED.fullmatch(address):
        address = named[1].strip()
    if len(address) > LONGEST_ADDRESS or not _ADDRESS.fullmatch(address):
        raise ValueError(f"{_quoted(text)} is not a mail address. Write such as ops@example.com, in ASCII.")
    return address.lower()


def listed(text: str) -> list[str]:
    """The entries of a list as people write one: with commas, semicolons or line breaks between them."""
    return [entry.strip() for entry in _LISTED.findall(text) if entry.strip()]


def checked_domain(text: str) -> str:
    domain = text.strip().removeprefix("@")
    if len(domain) > LONGEST_ADDRESS or not re.fullmatch(_DOMAIN, domain, re.IGNORECASE | re.ASCII):
        raise ValueError(f"{_quoted(text)} is not a domain. Write such as example.com, and each subdomain by itself.")
    return domain.lower()


def domain_of(address: str) -> str:
    return address.rpartition("@")[2]


def _quoted(text: str) -> str:
    return json.dumps(text[:LONGEST_ADDRESS], ensure_ascii=False)
