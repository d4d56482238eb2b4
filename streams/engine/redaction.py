"""Keeps secrets out of text that people will see. Only the standard library is imported, as workers use it too."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

MASK = "[secret]"
# Logs are redacted line by line, so a private key must be known by its lines. Shorter ones would match other text.
SHORTEST_TELLING_LINE = 16


def redact(text: str, secrets: Mapping[str, str] | Iterable[str]) -> str:
    """Mask each secret, whether it is plain, URL-encoded in whole or part, or escaped as JSON or Python would."""
    values = frozenset(filter(None, secrets.values() if isinstance(secrets, Mapping) else secrets))
    return _pattern(values).sub(MASK, text) if values else text


@lru_cache(maxsize=32)
def _pattern(secrets: frozenset[str]) -> re.Pattern[str]:
    forms = set()
    for secret in secrets:
        escaped = json.dumps(secret)[1:-1]
        forms |= {secret, secret.strip() or secret, escaped, escaped.replace("/", r"\/"), repr(secret)[1:-1]}
        forms.add(json.dumps(secret, ensure_ascii=False)[1:-1])
        forms |= {line.strip() for line in secret.splitlines() if len(line.strip()) >= SHORTEST_TELLING_LINE}
    # Longest first, or a secret that starts with another would be masked only in part.
    return re.compile("|".join("".join(map(_spellings, form)) for form in sorted(forms, key=len, reverse=True)))


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    encoded = "".join(f"%{byte:02X}" for byte in character.encode(errors="surrogatepass"))
    plus = r"|\+" if character == " " else ""
    return f"(?:(?i:{encoded})|{re.escape(character)}{plus})"
