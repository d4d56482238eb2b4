"""Numbers as people write them: SQL that reads them exactly, and the reason when it cannot."""

import re
from dataclasses import dataclass
from functools import cache

from streams.engine.duck import literal
from streams.engine.values.options import decimal_digits, duck_type

# The patterns serve both RE2 and Python, so they spell out their digits and spaces.
GAP = "[ \t\u00a0\u202f]*"
_CODES = "USD|EUR|GBP|CHF|SEK|NOK|DKK|PLN|CZK|HUF|RON|TRY|JPY|CNY|INR|KRW|SGD|HKD|AUD|NZD|CAD|MXN|BRL|ZAR|AED|SAR|ILS"
_CURRENCY = f"(?:[A-Z]{{0,2}}[$]|[€£¥₹₩₽₺₪₫₴₦₱฿]|{_CODES}|kr|zł|Kč)"
_MINUS = "[-\u2212\u2013]"
_NEUTRAL_SEPARATORS = " \u00a0\u202f'\u2019"
_ANY_FRACTION = "[0-9]+"
_THOUSAND_OR_FRACTION = r"[^0-9.]*[1-9][0-9]{0,2}\.[0-9]{3}[^0-9]*"
# A spreadsheet shows a long number like this, and saves only the digits that it shows.
_SHORTENED = r"-?[0-9](?:(?:[.,][0-9]{1,5})?E\+(?:0[6-9]|1[0-4])|(?:[.,][0-9]{1,14})?E\+(?:1[5-9]|[2-9][0-9]))"


@dataclass(frozen=True)
class Numbers:
    column_type: str
    mark: str | None  # The `decimal` option.

    @property
    def scale(self) -> int | None:
        """How many decimal places fit. None for a float."""
        digits = decimal_digits(self.column_type)
        return digits[1] if digits else {"integer": 0}.get(self.column_type)

    def sql(self, text: str) -> str:
        point = re.escape(self.mark or ".")
        pointed = f"replace({text}, ',', '.')" if self.mark == "," else text
        fraction = _ANY_FRACTION if self.scale is None else f"[0-9]{{1,{self.scale}}}"
        plain = "-?[0-9]{1,40}" + ("" if self.scale == 0 else f"(?:{point}{fraction})?")
        digits = f"regexp_replace({text}, '[^0-9{self.mark or '.'}]', '', 'g')"
        negative = f"regexp_matches({text}, {literal(_MINUS + '|[(]')})"
        undressed = f"CASE WHEN {negative} THEN '-0' ELSE '0' END || replace({digits}, ',', '.')"
        doubtful = f"WHEN {matches(text, _THOUSAND_OR_FRACTION)} THEN NULL" if self._doubts_points() else ""
        scientific = _scientific(self.mark, 3 if self.scale is None else 2)
        return (
            f"CASE WHEN {matches(text, plain)} THEN {self._cast(pointed)} {doubtful} "
            f"WHEN {matches(text, _dressed(self.mark, self._fitting_fraction()))} THEN {self._cast(undressed)} "
            f"WHEN {matches(text, scientific)} THEN {self._from_scientific(f'trim({pointed})')} END"
        )

    def explain(self, value: str) -> tuple[str, str]:
        """A short cause, and what to say after the value."""
        readable = _readable(value, self.mark)
        doubtful = self._doubts_points() and re.fullmatch(_THOUSAND_OR_FRACTION, value)
        if self.mark is None and (doubtful or (not readable and (_readable(value, ".") or _readable(value, ",")))):
            return "ambiguous number", 'can be read in two ways. Set the source\'s `decimal` option to "." or ",".'
        if not readable and (_readable(value, ".") or _readable(value, ",")):
            return "other decimal mark", f'does not fit the source\'s `decimal` option, which is "{self.mark}".'
        if not readable:
            return "not a number", "is not a number."
        if self.scale is not None and re.fullmatch(_SHORTENED, value):
            return "shortened number", "looks shortened by a spreadsheet, so digits may be lost. Save it in full."
        if re.fullmatch(_dressed(self.mark, self._fitting_fraction()), value) or self.scale is None:
            return "number too large", f"is too large for {self.column_type}."
        if re.fullmatch(_scientific(self.mark), value):
            return "number does not fit", f"does not fit {self.column_type} exactly."
        if self.column_type == "integer":
            return "not a whole number", "is not a whole number."
        return "too many decimal places", f"has more decimal places than {self.column_type} holds."

    def _fitting_fraction(self) -> str:
        if self.scale is None:
            return _ANY_FRACTION
        return f"[0-9]{{1,{self.scale}}}0*" if self.scale else "0+"

    def _doubts_points(self) -> bool:
        """Where three places do not fit, `1.000` is as likely a thousand as a one."""
        return self.mark is None and self.scale is not None and self.scale < 3

    def _cast(self, text: str) -> str:
        cast = f"TRY_CAST({text} AS {duck_type(self.column_type)})"
        return cast if self.scale is not None else f"nullif(nullif({cast}, 'inf'::DOUBLE), '-inf'::DOUBLE)"

    def _from_scientific(self, text: str) -> str:
        if self.scale is None:
            return self._cast(text)
        # DuckDB's own cast rounds, so the digits are shifted as text.
        parts = f"regexp_extract({text}, '^(-?)[+]?([0-9]+)[.]?([0-9]*)[eE](.*)', ['sign', 'whole', 'part', 'power'])"
        digits = "(repeat('0', 99) || n.whole || n.part || repeat('0', 99))"
        point = "(99 + length(n.whole) + TRY_CAST(n.power AS INTEGER))"
        whole, part = f"ltrim(left({digits}, {point}), '0')", f"substr({digits}, {point} + 1, {self.scale})"
        shifted = f"n.sign || '0' || {whole} || '.' || {part} || '0'"
        exact = f"CASE WHEN length(rtrim({digits}, '0')) <= {point} + {self.scale} THEN {self._cast(shifted)} END"
        return f"CASE WHEN NOT {matches(text, _SHORTENED)} THEN list_transform([{parts}], lambda n: {exact})[1] END"


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def _readable(value: str, mark: str | None) -> bool:
    return bool(re.fullmatch(f"{_dressed(mark, _ANY_FRACTION)}|{_scientific(mark)}", value))


@cache
def _scientific(mark: str | None, power_digits: int = 3) -> str:
    return f" *[-+]?[0-9]+(?:{re.escape(mark or '.')}[0-9]+)?[eE][-+]?[0-9]{{1,{power_digits}}} *"


@cache
def _dressed(mark: str | None, fraction: str) -> str:
    """A number with any of thousands separators, a currency, and a sign before, after or as brackets."""
    point = re.escape(mark or ".")
    separators = _NEUTRAL_SEPARATORS + {".": ",", ",": ".", None: ""}[mark]
    wholes = ["[0-9]+", f"[1-9][0-9]{{0,2}}(?:[{separators}][0-9]{{3}})+"]
    if mark != ",":
        wholes += ["[1-9][0-9]{0,2}(?:,[0-9]{3}){2,}", "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"]
    forms = [f"(?:{'|'.join(wholes)})(?:{point}{fraction})?", f"{point}{fraction}"]
    if mark is None:
        forms.append(f"[1-9][0-9]{{0,2}},[0-9]{{3}}{point}{fraction}")
    number, unit = f"(?:{'|'.join(forms)})", f"{GAP}(?:{_CURRENCY}{GAP})?"
    signed = [
        f"(?:(?:{_MINUS}|[+]){unit})?{number}",
        f"{number}{unit}{_MINUS}",
        f"[(]{unit}{number}{unit}[)]",
    ]
    return f"{unit}(?:{'|'.join(signed)}){unit}"
