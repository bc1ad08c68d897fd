"""How a CPU kernel writes observations to memory. What they show is in `observation`."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from coin_envs.codegen.buffers import Buffer, shuffle
from coin_envs.codegen.lanes import BYTE, INDEX, REAL, WORD, Emitter, Lanes
from coin_envs.core.observation import marks, planes
from coin_envs.core.packed_game import unpack_board
from coin_envs.core.params import Params
from coin_envs.core.transition import Board

_REGISTER_WORDS = 8


def paint(xp: Emitter, params: Params, words: Any, obs: Buffer, records: int = 1) -> None:
    """Write both players' observations of the boards that `words[0]` and `words[1]` hold.

    `obs` is bytes: a row for each player, or, with two `records` a game, one row of pairs.
    """

    def write() -> None:
        board = unpack_board(words[0], words[1])
        shown = [planes(xp, params, board, viewer) for viewer in (0, 1)]
        rows = list(enumerate([shown] if records == 2 else [[each] for each in shown]))

        def scatter() -> None:
            for row, views in rows:
                _clear_and_set(xp, params, obs, row, views)

        def compare() -> None:
            for row, (view,) in rows:
                _compare_cells(xp, obs, row, view)

        if xp.width > 1 and records == 1:
            params.nine_words.branch(compare, scatter)
        else:
            scatter()

    obs.longer_than(0).branch(write)


def _compare_cells(xp: Emitter, obs: Buffer, row: int, shown: Board) -> None:
    """A cell's four bytes are the planes' four cells compared with it: eight cells at a stroke."""
    builder, size = xp.builder, 4 * _REGISTER_WORDS
    coins = ((shown.red_coin & 0xFF) << 16) | (shown.blue_coin << 24)
    packed = (shown.red | (shown.blue << 8) | coins).value
    first = obs.flat_index(row, builder.mul(obs.game, INDEX(36)))
    kind = ir.VectorType(BYTE, size)
    for word in range(0, 9 * xp.width, _REGISTER_WORDS):
        games = shuffle(builder, packed, packed, ((word + i) // 9 for i in range(_REGISTER_WORDS)))
        cells = kind([(word + i // 4) % 9 for i in range(size)])
        ones = builder.zext(builder.icmp_unsigned("==", builder.bitcast(games, kind), cells), kind)
        builder.store(ones, obs.at(builder.add(first, INDEX(4 * word)), kind), align=1)


def _clear_and_set(xp: Emitter, params: Params, obs: Buffer, row: int, views: list[Board]) -> None:
    builder = xp.builder
    size = params.cells * params.item_bytes * 4
    stride = size * len(views)
    game_bytes = builder.zext(stride.lane(0), INDEX)
    block = obs.at(obs.flat_index(row, builder.mul(obs.game, game_bytes)), BYTE)
    games = stride * xp.constant(range(xp.width))
    slots = [
        _spill(games + size * record + mark * params.item_bytes)
        for record, shown in enumerate(views)
        for mark in marks(xp, params, shown)
    ]
    cgutils.memset(builder, block, builder.mul(game_bytes, INDEX(xp.width)), 0)

    def store(one: ir.Constant) -> None:
        with cgutils.for_range(builder, INDEX(xp.width)) as loop:
            for slot in slots:
                # An atomic load is a plain one that LLVM will not turn into a slower extraction.
                offset = builder.load_atomic(builder.gep(slot, [loop.index]), "monotonic", 4)
                target = builder.gep(block, [builder.zext(offset, INDEX)])
                builder.store(one, builder.bitcast(target, one.type.as_pointer()))

    (params.item_bytes == 1).branch(lambda: store(BYTE(1)), lambda: store(REAL(1.0)))


def _spill(lanes: Lanes) -> ir.Value:
    slot = cgutils.alloca_once_value(lanes.xp.builder, lanes.value)
    return lanes.xp.builder.bitcast(slot, WORD.as_pointer())
