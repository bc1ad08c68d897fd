"""Every operator of the tracer gives what NumPy gives, or raises while it compiles."""

import itertools
import operator
import random

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from llvmlite import ir

from coin_envs.codegen.compiling import for_each_game
from coin_envs.codegen.lanes import REAL, WORD, Emitter, Lanes
from coin_envs.core.params import branch, narrow

GAMES = 35  # a vector, and some games left over
BINARY = "add sub mul and_ or_ xor lshift rshift eq ne lt le gt ge floordiv truediv mod pow"
UNARY = ("invert", "neg", "abs")
OPERATIONS = {
    **{name: lambda xp, a, b, f=name: getattr(operator, f)(a, b) for name in BINARY.split()},
    **{name: lambda xp, a, b, f=name: getattr(operator, f)(a) for name in UNARY},
    "minimum": lambda xp, a, b: xp.minimum(a, b),
    "maximum": lambda xp, a, b: xp.maximum(a, b),
    "where a": lambda xp, a, b: xp.where(a, b, 0),
    "where": lambda xp, a, b: xp.where(a != b, a, b),
    "branch": lambda xp, a, b: chosen(xp, a, b),
}
# Each kind of operand, made from random words `w`. The narrow ones may compute modulo 2**16.
KINDS = {
    "word": lambda w: w,
    "narrow word": lambda w: narrow(w & 0xFFFF),
    "flag": lambda w: (w & 1) != 0,
    "narrow flag": lambda w: narrow(w & 1) != 0,
    "float": lambda w: ((w & 0x81FFFFFF) | 0x40000000).view(np.float32),
}
CONSTANTS = (0, 3, 40, 2**20, np.uint32(7), True, -1, 2**32, 0.5)


def chosen(xp, a, b):
    """`a` through a branch whose other side gives `b`."""
    if xp is np:
        return np.where(True, a, b)
    return branch(xp.operand(True), lambda: a, lambda: b) if type(a) is type(b) else a @ b


def run(xp, case, words):
    name, *kinds = case
    pairs = zip(kinds, words, strict=True)
    return OPERATIONS[name](xp, *(KINDS[k](w) if k in KINDS else k for k, w in pairs))


def traced_kind(case):
    """The NumPy kind of the tracer's result, or None if it refuses."""
    vector = ir.VectorType(WORD, 32)
    function = ir.Function(ir.Module(), ir.FunctionType(WORD, [vector] * 2), "f")
    xp = Emitter(ir.IRBuilder(function.append_basic_block()), 32)
    try:
        result = run(xp, case, [Lanes(xp, each) for each in function.args])
    except TypeError:
        return None
    return "b" if result.is_flag else "f" if result.element == REAL else result.element.width


@pytest.fixture(scope="module")
def compiled():
    pairs = [*itertools.product(KINDS, [*KINDS, *CONSTANTS]), *itertools.product(CONSTANTS, KINDS)]
    cases = [(name, a, b) for name in OPERATIONS for a, b in pairs]
    cases = [c for c in cases if c[1] in KINDS or c[0] not in (*UNARY, "where a")]
    # All cases take 40 seconds. These are a word beside a flag, and a seeded draw from the rest.
    mixed = [case for case in cases if set(case[1:]) == {"word", "flag"}]
    cases = mixed + random.Random(0).sample(cases, 200)
    accepted = [(case, kind) for case in cases if (kind := traced_kind(case))]

    def program(xp, words, out):
        operands = words[0], words[1]
        for row, (case, kind) in enumerate(accepted):
            result = run(xp, case, operands)
            # A branch on each result keeps LLVM from working on all of them at once, which is slow.
            bits = result.view(np.uint32) if kind == "f" else result
            out.longer_than(row).branch(lambda row=row, bits=bits: out.__setitem__(row, bits))

    loop = for_each_game(program)
    return accepted, numba.njit(lambda words, out: loop(0, GAMES, (words, out)))


edges = st.sampled_from([0, 1, 15, 16, 31, 32, 2**15, 2**16 - 1, 2**16, 2**31, 2**32 - 1])


@settings(max_examples=12)
@given(arrays(np.uint32, (2, GAMES), elements=edges | st.integers(0, 2**32 - 1), fill=st.nothing()))
def test_what_compiles_agrees_with_numpy(compiled, words):
    accepted, kernel = compiled
    out = np.zeros((len(accepted), GAMES), np.uint32)
    kernel(words, out)
    for (case, kind), got in zip(accepted, out, strict=True):
        expected = run(np, case, words)
        assert (expected.dtype == bool) == (kind == "b"), case
        if kind == "f":
            assert expected.dtype == np.float32, case
            expected = expected.view(np.uint32)
        mask = 0xFFFF if kind == 16 else 2**32 - 1
        assert np.array_equal(got & mask, expected & np.int64(mask) if kind == 16 else expected), (
            case
        )


def test_the_operators_that_rules_need_do_compile():
    for name in BINARY.split()[:14]:
        for pair in [("word", "word"), ("flag", "word"), ("word", "flag"), (3, "word")]:
            assert traced_kind((name, *pair)), (name, pair)
    assert traced_kind(("add", "flag", "flag")) is None
