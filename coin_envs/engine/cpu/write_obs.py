"""How a CPU kernel writes observations to memory. What they show is in `core/observation.py`.

Any format can be written by clearing the memory and then storing the ones. Two players on the
3x3 board have faster ways that store whole vectors: for bytes, and for floats by register size.
"""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from coin_envs.codegen.buffers import Buffer
from coin_envs.codegen.lanes import BYTE, INDEX, REAL, Emitter, Lanes, shuffle
from coin_envs.codegen.processor import WIDE
from coin_envs.codegen.streaming import stream
from coin_envs.core.boards import unpack_board
from coin_envs.core.observation import fixed_planes, marks, planes
from coin_envs.core.params import Params, branch, widen
from coin_envs.core.transition import Board

_VECTOR_WORDS = 16  # in a vector of observation bytes, which is one cache line
_ELEMENTS = 36  # in an observation of the 3x3 board
_ONE = np.float32(1).view(np.uint32)


def write_obs(
    xp: Emitter,
    params: Params,
    words: Sequence[Lanes],
    obs: Buffer,
    pairs: bool = False,
    draft: Buffer | None = None,
) -> None:
    """Write all players' observations of the boards that `words` hold.

    `obs` is bytes. It has a row for each player or, with `pairs`, a single row in which each
    game's observations follow each other. If it is empty, nothing is written. More than two
    players' observations are streamed from a `draft`, unless that is empty; see `streaming.py`.
    """

    def write() -> None:
        board = unpack_board(*words)
        viewers = range(len(board.players))

        def using(writer: Any) -> Any:
            def write_rows() -> None:
                shown = [planes(xp, params, board, viewer) for viewer in viewers]
                for row, views in enumerate([shown] if pairs else [[each] for each in shown]):
                    writer(xp, params, obs, row, views)

            return write_rows

        def small_bytes() -> None:
            if pairs:
                return using(_compare_cells)()
            once = partial(_compare_once, xp, params, obs, board)
            branch(params.egocentric, using(_compare_cells), once)

        def other() -> None:
            floats = _expand_bits if WIDE else _compare_floats
            branch(params.small_floats, using(floats), using(_clear_and_set))

        if xp.width == 1:
            using(_clear_and_set)()
        elif len(viewers) > 2:
            using(partial(_clear_and_set, draft=None if WIDE else draft))()
        else:
            branch(params.small_bytes, small_bytes, other)

    obs.longer_than(0).branch(write)


def _as_bytes(shown: Board) -> Lanes:
    """Return a word that holds, in its four bytes, the cell that is set in each plane."""
    red, blue, red_coin, blue_coin = shown
    return widen(red | (blue << 8)) | (widen((red_coin & 0xFF) | (blue_coin << 8)) << 16)


def _one_hot_vectors(xp: Emitter, views: list[Board]) -> Iterator[ir.Value]:
    """Yield 3x3 channels-last bytes: one-hot encode 16 cells with each vector comparison.

    Comparing `_as_bytes` with the number of a cell gives that cell's four bytes of the observation.
    """
    builder, kind, count = xp.builder, ir.VectorType(BYTE, 4 * _VECTOR_WORDS), len(views)
    packed = [_as_bytes(shown) for shown in views]
    in_order = [view * xp.width + game for game in range(xp.width) for view in range(count)]
    # A shuffle is fast only within each 16 bytes of a register, so repeat four words in them all.
    groups = [
        xp.fence(shuffle(builder, packed[0].value, packed[-1].value, in_order[i : i + 4] * 4))
        for i in range(0, len(in_order), 4)
    ]
    for word in range(0, 9 * len(in_order), _VECTOR_WORDS):
        places = [divmod((word + i) // 9, 4) for i in range(_VECTOR_WORDS)]
        first, last = places[0][0], places[-1][0]
        order = (
            _VECTOR_WORDS * (group - first) + i // 4 * 4 + at
            for i, (group, at) in enumerate(places)
        )
        shown = builder.bitcast(shuffle(builder, groups[first], groups[last], order), kind)
        cells = kind([(word + i // 4) % 9 for i in range(kind.count)])
        yield xp.fence(builder.zext(builder.icmp_unsigned("==", shown, cells), kind))


def _store_vector(obs: Buffer, row: int, views: int, index: int, vector: ir.Value) -> None:
    """Store the current games' vector number `index` of `_one_hot_vectors`."""
    builder = obs.builder
    first = obs.flat_index(row, builder.mul(obs.game, INDEX(_ELEMENTS * views)))
    target = builder.add(first, INDEX(index * vector.type.count))
    builder.store(vector, obs.at(target, vector.type), align=1)


def _compare_cells(xp: Emitter, params: Params, obs: Buffer, row: int, views: list[Board]) -> None:
    """Write one row of 3x3 channels-last bytes."""
    for index, vector in enumerate(_one_hot_vectors(xp, views)):
        _store_vector(obs, row, len(views), index, vector)


def _compare_once(xp: Emitter, params: Params, obs: Buffer, board: Board) -> None:
    """Write both rows of 3x3 channels-last bytes, where blue's planes only reorder red's."""

    def write(shared: bool) -> None:
        blues = fixed_planes(shared, Board(0, 1, 2, 3), 1)
        order = [4 * cell + plane for cell in range(_VECTOR_WORDS) for plane in blues]
        for index, vector in enumerate(_one_hot_vectors(xp, [fixed_planes(shared, board, 0)])):
            _store_vector(obs, 0, 1, index, vector)
            _store_vector(obs, 1, 1, index, shuffle(xp.builder, vector, vector, order))

    branch(params.shared_view, lambda: write(True), lambda: write(False))


def _expand_bits(xp: Emitter, params: Params, obs: Buffer, row: int, views: list[Board]) -> None:
    """Write 3x3 float32: build each observation as 36 bits, then turn each bit into 0.0 or 1.0."""
    builder, size, one = xp.builder, 4 * _ELEMENTS, xp.lanes(1, INDEX).value
    slots = []
    for shown in views:
        bits = xp.lanes(0, INDEX).value
        for mark in marks(xp, params, shown):
            bits = builder.or_(bits, builder.shl(one, mark.resized(INDEX).value))
        slots.append(obs.spill(Lanes(xp, bits)))
    first = obs.flat_index(row, builder.mul(obs.game, INDEX(size * len(views))))
    with cgutils.for_range(builder, INDEX(xp.width)) as loop:
        game = builder.add(first, builder.mul(loop.index, INDEX(size * len(views))))
        for view, slot in enumerate(slots):
            for half, count in enumerate((32, _ELEMENTS - 32)):
                # Here a vector holds `count` elements of one game, and not one of each game.
                each = Emitter(builder, count)
                at = builder.add(builder.mul(loop.index, INDEX(2)), INDEX(half))
                word = each.spread(builder.load(builder.gep(slot, [at])))
                as_sign = (word << each.lanes([31 - i for i in range(count)])).as_flag()
                floats = each.where(as_sign, each.lanes(1.0, REAL), each.lanes(0.0, REAL)).value
                target = builder.add(game, INDEX(size * view + 4 * 32 * half))
                builder.store(floats, obs.at(target, floats.type), align=1)


def _compare_floats(xp: Emitter, params: Params, obs: Buffer, row: int, views: list[Board]) -> None:
    """Write 3x3 float32: an element is 1.0 if its plane's byte of `_as_bytes` is its cell.

    Two observations fill exactly nine vectors of eight floats, so no store spans two cache lines.
    """
    builder, eight, size = xp.builder, Emitter(xp.builder, 8), 4 * _ELEMENTS * len(views)
    slots = [obs.spill(_as_bytes(shown)) for shown in views]
    if len(views) == 1:  # the second observation is the next game's
        slots.append(builder.gep(slots[0], [INDEX(1)]))
    which, element = divmod(np.arange(2 * _ELEMENTS).reshape(9, 8), _ELEMENTS)

    def patterns(plane: np.ndarray, cell: np.ndarray) -> list[Lanes]:
        """Each element's cell in its plane's byte, and 15, which is no cell, in the other bytes."""
        return [eight.lanes(each) for each in 0x0F0F0F0F ^ ((cell ^ 15) << 8 * plane)]

    wanted = branch(
        params.channels_last,
        lambda: patterns(element % 4, element // 4),
        lambda: patterns(element // 9, element % 9),
    )
    first, octets = obs.flat_index(row, builder.mul(obs.game, INDEX(size))), ir.VectorType(BYTE, 32)
    games = INDEX(0), INDEX(xp.width), INDEX(2 // len(views))
    with cgutils.for_range_slice(builder, *games) as (game, _):
        both = [eight.spread(builder.load(builder.gep(slot, [game]))).value for slot in slots]
        start = builder.add(first, builder.mul(game, INDEX(size)))
        for index, pattern in enumerate(wanted):
            one, two = map(eight.fence, both)
            words = shuffle(builder, one, two, (8 * which[index] + range(8)).tolist())
            sides = (builder.bitcast(each, octets) for each in (words, pattern.value))
            equal = builder.sext(builder.icmp_unsigned("==", *sides), octets)
            none_equal = Lanes(eight, eight.fence(builder.bitcast(equal, words.type))) == 0
            floats = eight.where(~none_equal, _ONE, 0).value
            target = obs.at(builder.add(start, INDEX(32 * index)), floats.type)
            builder.store(floats, target, align=1)


def _clear_and_set(
    xp: Emitter, params: Params, obs: Buffer, row: int, views: list[Board], draft: Any = None
) -> None:
    """Write any format: fill the current games' observations with zeros, then store the marks."""
    builder = xp.builder
    size = params.obs_bytes
    stride = size * len(views)
    game_bytes = builder.zext(stride.lane(0), INDEX)
    block = final = obs.at(obs.flat_index(row, builder.mul(obs.game, game_bytes)), BYTE)
    block_bytes = builder.mul(game_bytes, INDEX(xp.width))
    if draft is not None:
        streams = builder.icmp_signed(">=", draft.shape[0], block_bytes)
        block = builder.select(streams, draft.data, final)
    games = stride * xp.lanes(range(xp.width))
    last = size - params.item_bytes  # a board from a damaged file may have cells beyond it
    players, at = len(views[0].players), [marks(xp, params, shown) for shown in views]

    def store(each_view: list[list[Lanes]], may_add: bool, first_sets: bool = False) -> None:
        """Set these marks to 1 or, if they `may_add` and the planes are pooled, add 1 to them."""
        slots = [
            (obs.spill(games + size * view + xp.minimum(mark * params.item_bytes, last)), i)
            for view, some in enumerate(each_view)
            for i, mark in enumerate(some)
        ]

        def loop(one: ir.Constant, add: bool) -> None:
            with cgutils.for_range(builder, INDEX(xp.width)) as game:
                for slot, i in reversed(slots):
                    offset = builder.load(builder.gep(slot, [game.index]))
                    byte = builder.gep(block, [builder.zext(offset, INDEX)])
                    target, value = builder.bitcast(byte, one.type.as_pointer()), one
                    if add and (i or not first_sets):
                        plus = builder.fadd if one.type == REAL else builder.add
                        value = plus(builder.load(target), one)
                    builder.store(value, target)

        def by_dtype(add: bool) -> None:
            is_byte = params.item_bytes == 1
            is_byte.branch(lambda: loop(BYTE(1), add), lambda: loop(REAL(1.0), add))

        branch(may_add and params.pooled, lambda: by_dtype(True), lambda: by_dtype(False))

    def only_coin(first: Lanes, coins: list[Lanes]) -> list[Lanes]:
        return [reduce(lambda found, mark: xp.where(mark == first, found, mark), coins)]

    cgutils.memset(builder, block, block_bytes, 0)
    if players == 2:
        return store(at, may_add=False)
    branch(
        params.coin_each,
        lambda: store([each[players:] for each in at], may_add=True),
        lambda: store([only_coin(each[0], each[players:]) for each in at], may_add=False),
    )
    # An absent coin has added to the first mark. That one is therefore stored last, and sets a 1.
    store([each[:players] for each in at], may_add=True, first_sets=True)
    if draft is not None:
        with builder.if_then(streams):
            stream(builder, final, block, block_bytes)
