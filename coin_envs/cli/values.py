"""Read values as people type them. Every number on the command line goes through `number`.

A point is the decimal mark. Commas or underscores may group thousands. Text that means different
numbers in different countries, such as 10.000 or 0,5, is refused.
"""

import ast
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

_WORDS = {"true": True, "yes": True, "false": False, "no": False}
_LONGEST_RANGE = 10_000


class AmbiguousError(ValueError):
    """The text could mean two different numbers."""


def number(text: object) -> int | float:
    """Read a number such as 0.5, 100000, 100_000, 100,000 or 1e5. A whole number is an `int`."""
    text = str(text).strip()
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", text):
        text = text.replace(",", "")
    if re.fullmatch(r"[-+]?(\d+,\d+|[1-9]\d{0,2}(\.000|(\.\d{3}){2,}))", text):
        raise AmbiguousError(f"{text} is ambiguous; write numbers as in 0.5, 10 and 10000")
    with suppress(ValueError, OverflowError):  # no number, NaN or infinity
        if int(rounded := float(text)) != rounded:
            return rounded
        return int(Decimal(text))  # a float would round a large seed
    raise ValueError(f"{text!r} is not a number")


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
        ends = [whole_number(end) for end in re.split(r"(?<=[\d ])-|\.\.", item, maxsplit=1)]
        if not 0 <= ends[-1] - ends[0] < _LONGEST_RANGE:
            raise ValueError(f"the range {item} must hold 1 to {_LONGEST_RANGE:,} numbers")
        found += range(ends[0], ends[-1] + 1)
    return found


def read_value(text: str) -> Any:
    """Read a `number`, true or false, or a Python list. Other text is returned as it is."""
    text = text.strip()
    try:
        if text.startswith(("[", "(")):
            for item in _items(text):
                read_value(item.strip("[]()"))  # refuses an ambiguous item
            return ast.literal_eval(text)
        return _WORDS[text.lower()] if text.lower() in _WORDS else number(text)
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
