"""A source's query in a database's own SQL. Only its outline is read here; the database parses it."""

import re
from collections.abc import Iterator

from streams.engine.contract import StepFailure
from streams.engine.databases.base import Database

READING_WORDS = ("select", "with", "values", "table")


def prepared(query: str, database: Database) -> str:
    """The query with its parameter bound, and without a final semicolon.

    The session is read-only as well. What is refused here is what that would let pass, such as INTO OUTFILE.
    """
    tokens = list(_tokens(query, database))
    while tokens and tokens[-1][0] == ";":
        query = query[: tokens.pop().start()]
    words = [token[0].lower() for token in tokens]
    if next((word for word in words if word != "("), "") not in READING_WORDS or {";", "into"} & set(words):
        raise StepFailure("A source's query is one SELECT, and cannot write.")
    parts, position = [], 0
    for token in tokens:
        if token[0].lower() == "$date":
            parts += [query[position : token.start()], database.date_parameter()]
            position = token.end()
        elif re.fullmatch(r"\$\w+", token[0]):
            raise StepFailure(f"There is no parameter {token[0]}. The only one is $date, the run's business date.")
    return "".join([*parts, query[position:], "\n"])


def tables_named(query: str, database: Database) -> list[str]:
    """The names after FROM and JOIN, which tell an edited query from one that reads something else."""
    words = [token[0].lower().strip('"`[]') for token in _tokens(query, database)] + ["", ""]
    names, brackets = set(), []
    for position, word in enumerate(words[:-2]):
        if word == "(":
            brackets.append(words[position + 1] in READING_WORDS)
        elif word == ")" and brackets:
            brackets.pop()
        # FROM is also part of extract(year FROM day) and IS DISTINCT FROM.
        elif word in ("from", "join") and all(brackets[-1:]) and words[position - 1] != "distinct":
            names.add("".join(words[position + 1 : position + (4 if words[position + 2] == "." else 2)]))
    return sorted(names - {"("})


def _tokens(query: str, database: Database) -> Iterator[re.Match[str]]:
    # A number is a token of its own, as MySQL reads `1into` as two.
    pattern = rf"{database.quoted_parts}|\d+(?:\.\d*)?(?:e[-+]?\d+)?|[\w$]+|\S"
    for token in re.finditer(pattern, query, re.DOTALL | re.IGNORECASE):
        if not (token[0].startswith(("--", "/*")) or (token[0].startswith("#") and len(token[0]) > 1)):
            yield token
