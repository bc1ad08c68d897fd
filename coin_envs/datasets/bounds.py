"""`split_bounds`: parse weights such as "80,10,10", and divide a count in their proportions."""

import itertools
import re
import warnings
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int

NAMES = ("train", "valid", "test")

Weights = str | Sequence[Any] | np.ndarray

# The exponent is limited to three digits, because a Fraction would compute 10**exponent in full.
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.IGNORECASE)
_LONGEST = 200


def split_bounds(splits: Weights, total: int) -> tuple[int, int, int, int]:
    """Divide `total` items among the train, validation and test splits.

    Shares are rounded by largest remainder, and the earlier split wins a tie. A split that has a
    positive weight but gets no item causes a warning.

    Args:
        splits: Up to three weights, such as "80,10,10", "8/1/1", "90%,10%" or (0.9, 0.1).
            Missing weights are zero.
        total: The number of items.

    Returns:
        Four bounds (0, a, b, total). Train is `[0:a]`, validation `[a:b]` and test `[b:total]`.

    Raises:
        TypeError: If `splits` is neither text nor a sequence.
        ValueError: If the weights are negative, all zero, more than three or ambiguous, or are
            percentages or fractions that do not add up to the whole.
    """
    return bounds_of(read_weights(splits), check_int("total", total, 0))


def bounds_of(weights: list[Fraction], total: int) -> tuple[int, int, int, int]:
    """`split_bounds`, for what `read_weights` gave."""
    shares = [weight * total / sum(weights) for weight in weights]
    sizes = [int(share) for share in shares]
    by_remainder = sorted(range(len(NAMES)), key=lambda i: sizes[i] - shares[i])
    for i in by_remainder[: total - sum(sizes)]:
        sizes[i] += 1
    for name, weight, size in zip(NAMES, weights, sizes, strict=True):
        if weight and not size:
            message = f"the {name} split has a positive weight, but gets none of {total:,} item(s)"
            warnings.warn(message, stacklevel=3)
    train, valid, test = itertools.accumulate(sizes)
    return 0, train, valid, test


def read_weights(splits: Weights) -> list[Fraction]:
    """Parse `splits` into three exact weights."""
    is_list = isinstance(splits, Sequence) and not isinstance(splits, bytes)
    if not (is_list or (isinstance(splits, np.ndarray) and splits.ndim == 1)):
        raise TypeError(f"splits must be text such as '80,10,10' or a list, got {splits!r}")
    try:
        fields = _fields(splits) if isinstance(splits, str) else splits
        if not 1 <= len(fields) <= len(NAMES):
            raise ValueError(f"expected one to three weights, got {len(fields)}")
        weights = [_weight(field) for field in fields]
        if not any(weights):
            raise ValueError("all weights are zero")
        _check_shares(fields, weights)
    except ValueError as error:
        raise ValueError(f"cannot split by {splits!r:.{_LONGEST}}: {error}") from None
    return weights + [Fraction(0)] * (len(NAMES) - len(weights))


def _fields(text: str) -> list[str]:
    if len(text) > _LONGEST:
        raise ValueError(f"it is longer than {_LONGEST} characters")
    text = text.strip()
    if text[:1] + text[-1:] in ("[]", "()"):
        text = text[1:-1].strip()
    text = re.sub(r"\s+", " ", re.sub(r"\s*([,/:])\s*|\s+(%)", r"\1\2", text))
    if len(set(re.findall("[,/: ]", text))) > 1:
        raise ValueError("it mixes separators; write it as 80,10,10, with points for decimals")
    if re.search(r",0\d\d\b", text):
        raise ValueError("a comma may be grouping digits here; use commas only between weights")
    return re.split("[,/: ]", text)


def _weight(field: Any) -> Fraction:
    # A float counts as the decimal that it prints as, so (0.7, 0.2, 0.1) splits as "7,2,1" does.
    text = str(field).strip()
    if not text:
        raise ValueError("a weight is empty; write 0 for a split that gets nothing")
    text = text.removesuffix("%")
    if not (isinstance(field, Fraction) or _NUMBER.fullmatch(text)):
        raise ValueError(f"{field!r} is not a finite number; write weights as in 80,10,10")
    if (weight := Fraction(text)) < 0:
        raise ValueError(f"the weight {text} is negative")
    return weight


def _check_shares(fields: Any, weights: list[Fraction]) -> None:
    """Refuse percentages or fractions that leave a part over: it might be meant to be held out."""
    marked = [str(f).strip().endswith("%") for f, w in zip(fields, weights, strict=True) if w]
    total = sum(weights)
    if any(marked) and not 99 <= total <= 101:
        if not all(marked):
            raise ValueError("it mixes percentages with plain weights")
        raise ValueError("percentages must add up to 100; give the rest to a split, as in 80,10,10")
    if total < Fraction(99, 100):
        raise ValueError("fractions must add up to 1; give the rest to a split, as in 0.8,0.1,0.1")
