"""Read values as people type them. Every number on the command line goes through `number`.

A point is the decimal mark. Commas or underscores may group thousands. Text that means different
numbers in different countries, such as 10.000 or 0,5, is refused.
"""

import ast
import re
from decimal import Decimal
from typing import Any

_PLAIN = re.compile(r"[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_POINT_AS_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(\.000|(\.\d{3}){2,})")
_COMMA_AS_POINT = re.compile(r"[-+]?\d+,\d+")
_WORDS = {"true": True, "yes": True, "false": False, "no": False}
_LONGEST_RANGE = 10_000


class AmbiguousError(ValueError):
    """The text could mean two different numbers."""


def number(text: object) -> int | float:
    """Read a number such as 0.5, 100000, 100_000, 100,000 or 1e5. A whole number is an `int`.

    Raises:
        ValueError: The text is not a number, or it is ambiguous.
    """
    text = str(text).strip()
    if _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    if _POINT_AS_THOUSANDS.fullmatch(text):
        either = f"{text.split('.')[0]} or " if text.count(".") == 1 else ""
        raise AmbiguousError(f"{text} is ambiguous; write {either}{text.replace('.', '')}")
    if _COMMA_AS_POINT.fullmatch(text):
        raise AmbiguousError(f"{text} is ambiguous; decimals take a point, as in 0.5")
    if not _PLAIN.fullmatch(text):
        raise ValueError(f"{text!r} is not a number")
    exact = Decimal(text)  # a float would round a large seed
    return int(exact) if exact == exact.to_integral_value() else float(exact)


def whole_number(text: object) -> int:
    """Read a `number` that has no fraction."""
    value = number(text)
    if not isinstance(value, int):
        raise ValueError(f"{text} is not a whole number")
    return value


def whole_numbers(text: str) -> list[int]:
    """Read a list such as 0,1,2, in which 0-4 stands for 0, 1, 2, 3 and 4."""
    found: list[int] = []
    for item in _items(text):
        if ends := re.fullmatch(r"(\d+)\s*(?:-|\.\.)\s*(\d+)", item):
            first, last = map(int, ends.groups())
            if not 0 <= last - first < _LONGEST_RANGE:
                raise ValueError(f"the range {item} must hold 1 to {_LONGEST_RANGE:,} numbers")
            found += range(first, last + 1)
        else:
            found.append(whole_number(item))
    return found


def read_value(text: str) -> Any:
    """Read a `number`, true or false, or nested lists of numbers. Other text is returned as is."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        if not text.startswith(("[", "(")):
            return number(text)
        _items(text)
        return ast.literal_eval(re.sub(r"[^\s,\[\]()]+", lambda m: repr(number(m[0])), text))
    except AmbiguousError:
        raise
    except (ValueError, SyntaxError):
        return text


def read_values(text: str) -> list[Any]:
    """Read a list such as 32,64 or mlp,gru, with each item as `read_value` reads it."""
    if re.search(r"(^|,)0,\d+(,|$)", text):
        raise AmbiguousError(f"{text} is ambiguous: commas separate a list, so write 0.5 or 0, 5")
    return [read_value(item) for item in _items(text)]


def _items(text: str) -> list[str]:
    """Split a list at its commas, which therefore cannot also group thousands."""
    if re.search(r"\d,0\d", text):
        raise AmbiguousError(f"{text} is ambiguous: commas separate a list, so write 1024")
    return [item.strip() for item in text.strip().strip("[]()").split(",")]
