"""Which boards and steps count as possible, against the plain reference."""

import itertools

import numpy as np
import pytest

from coin_envs import make_rules, rollout
from coin_envs.core import boards as core_boards
from coin_envs.core.observation import centered, read_board, read_boards
from coin_envs.core.params import params_of
from coin_envs.core.picks import unpack_picks
from coin_envs.core.replay import check_steps
from coin_envs.core.transition import ABSENT, Board, Picks
from coin_envs.solver.dynamics import dynamics, possible_pick_codes
from tests import reference
from tests.games import coin_fields

MIXTURES = pytest.mark.parametrize("fields", coin_fields(), ids=str)


def every_board(rules):
    """All numbered boards, as a `Board` and as the reference's."""
    board = core_boards.boards_at(rules, np.arange(core_boards.board_count(rules)))
    rows = np.array(board).T.tolist()
    return board, [
        tuple(None if c == ABSENT else divmod(c, rules.grid_size) for c in row) for row in rows
    ]


def code_of(own, other):
    return own[0] + 2 * other[0] + 4 * own[1] + 8 * other[1]


@MIXTURES
def test_possible_boards_and_picks_are_those_that_play_reaches(fields):
    rules = make_rules(moves=list(reference.STEPS), edges="walls", **fields)
    (board, plain), model = every_board(rules), dynamics(rules)
    starts = set(reference.all_boards(rules, at_start=True))
    assert core_boards.is_possible_start(rules, board).tolist() == [b in starts for b in plain]
    assert (model.start > 0).tolist() == [b in starts for b in plain]
    assert set(model.target) == set(core_boards.possible_indices(rules))
    assert {plain[i] for i in set(model.target)} == set(reference.all_boards(rules))
    assert set(model.code) <= set(possible_pick_codes(rules))
    if rules.pickup == "both":
        assert set(model.code) == set(possible_pick_codes(rules))


@MIXTURES
@pytest.mark.parametrize("walk", [{}, {"edges": "walls", "noise": 0.2}], ids=str)
def test_a_step_is_possible_if_and_only_if_the_reference_can_play_it(fields, walk):
    rules = make_rules(grid_size=2, moves=("left", "down", "stay"), **fields, **walk)
    board, plain = every_board(rules)
    index, codes = np.indices((len(plain), 16)).reshape(2, -1)
    after, draw = Board._make(cells[index] for cells in board), np.random.default_rng(0)
    for first in draw.choice(core_boards.possible_indices(rules), 8):
        actions = draw.integers(3, size=2)
        before = Board._make(np.full(len(index), cells[first]) for cells in board)
        chosen = tuple(np.full(len(index), action, np.uint32) for action in actions)
        allowed = np.all(check_steps(rules, before, after, chosen, unpack_picks(codes)), axis=0)
        found = {(plain[i], code) for i, code in zip(index[allowed], codes[allowed], strict=True)}
        outcomes = reference.noisy_outcomes(rules, plain[first], actions)
        assert found == {(end, code_of(own, other)) for end, own, other in outcomes}


@pytest.mark.parametrize(
    "fields", [{}, {"grid_size": 2}, {"rules": "pax", "grid_size": 4}, {"spawn": "elsewhere"}]
)
def test_noisy_egocentric_episodes_are_read_as_possible_steps(fields):
    rules = make_rules(obs_view="egocentric", noise=0.5, **fields)
    played = rollout("random", "random", rules=rules, episodes=200)
    picks = Picks._make(a[..., p] for p in (0, 1) for a in (played.took_own, played.took_other))
    red, blue = np.moveaxis(played.actions.astype(np.uint32), -1, 0)
    boards = read_boards(rules, played.obs[:, :, 0], red, picks)
    before, after = (Board._make(c[:, part] for c in boards) for part in (np.s_[:-1], np.s_[1:]))
    assert np.all(check_steps(rules, before, after, (red, blue), picks))
    seen = centered(np, params_of(rules), boards)
    np.testing.assert_array_equal(seen, read_board(rules, played.obs[:, :, 0]))


@pytest.mark.parametrize("edges", ["wrap", "walls"])
def test_distances(edges):
    rules, cells = make_rules(grid_size=5, edges=edges), np.arange(25, dtype=np.uint32)
    pairs = itertools.product(reference.cells(5), repeat=2)
    expected = [reference.distance(rules, *pair) for pair in pairs]
    assert core_boards.distance(rules, cells[:, None], cells).ravel().tolist() == expected


@pytest.mark.parametrize("noise", [0, 1e-12, 0.1, 1])
@pytest.mark.parametrize("count", [2, 3, 5])
def test_the_solvers_noise_is_a_mixture_with_the_uniform_move(noise, count):
    rules = make_rules(noise=noise, moves=list(reference.STEPS)[:count])
    expected = (1 - noise) * np.eye(count) + noise / count
    np.testing.assert_allclose(dynamics(rules).slip, expected, rtol=1e-14)
