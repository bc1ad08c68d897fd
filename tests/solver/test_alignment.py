"""The exact learning signal against sampled play, and the symmetries that make it quick."""

import numpy as np
import pytest

from coin_envs import make_rules
from coin_envs.solver.alignment import aligned_advantages
from coin_envs.solver.memories import memory_update
from coin_envs.solver.product import product
from coin_envs.solver.returns import common_library, returns
from coin_envs.solver.symmetry import representatives, seats_are_alike

RULES = make_rules(grid_size=2, max_steps=4, noise=0.2, moves=["up", "left", "stay"])


def game_and_policies(rules, stands_for=None):
    update = memory_update("debt", rules)
    game = product(rules, (update, update), stands_for=stands_for)
    return game, *np.random.default_rng(0).dirichlet(np.ones(3), (2, 7 * 128))


def test_without_alignment_the_gains_are_the_policy_gradient():
    game, red, blue = game_and_policies(RULES)
    change = np.random.default_rng(1).normal(size=red.shape)
    change -= change.mean(axis=1, keepdims=True)
    up, down = (
        returns(game, (red + eps * change)[None], blue[None], 4, 1.0, common_library(red))[0]
        for eps in (1e-5, -1e-5)
    )
    visits, gains = aligned_advantages(game, red, blue, 4, 1.0, 0.0, 0.0)
    assert visits.sum() == pytest.approx(4)
    assert (gains * change).sum() == pytest.approx((up - down) / 2e-5, rel=1e-6)


def test_the_alignment_term_is_the_mean_of_the_sampled_one():
    rules, discount, beta, decay, count = make_rules(RULES, noise=0), 0.9, 2.0, 0.5, 200_000
    game, red, blue = game_and_policies(rules, representatives(rules))
    rng, probs = np.random.default_rng(2), (red[game.rows[0]], blue[game.rows[1]])
    follows = np.zeros((len(game.rewards), len(game.start)))
    np.add.at(follows, (game.source, game.target), game.chance)
    values, after = [np.zeros((len(game.start), 2))], []
    for _ in range(4):
        after.insert(0, game.rewards + discount * follows @ values[0])
        values.insert(0, np.einsum("xa,xb,xabp->xp", *probs, after[0][game.moved]))

    def draw(table, rows):
        """Sample from each named row, by searching one running sum over all rows."""
        return table.cumsum().searchsorted(rows + rng.random(count)) - rows * table.shape[1]

    state, trace, terms = draw(game.start[None], np.zeros(count, int)), np.zeros(count), []
    gains = [aligned_advantages(game, red, blue, 4, discount, b, decay)[1] for b in (beta, 0)]
    exact = red * (gains[0] - gains[1])
    for t in range(4):
        a, b = (draw(each, state) for each in probs)
        mine, its = (after[t][game.moved[state, a, b]] - values[t][state]).T
        terms.append(np.sign(exact[game.rows[0, state], a]) * beta * discount * trace * its)
        trace, state = discount * decay * trace + mine, draw(follows, game.moved[state, a, b])
    sampled = np.sum(terms, axis=0)
    error = sampled.std() / count**0.5
    assert abs(sampled.mean() - np.abs(exact).sum()) < 4 * error < 0.1 * np.abs(exact).sum()


def test_exploring_starts_mix_the_games_that_start_with_each_debt():
    update = memory_update("debt", RULES)
    game, *pair = game_and_policies(RULES)
    debts = np.unique((game.rows // 128).T, axis=0)  # red's and blue's memory; (0, 0) comes first

    def value(**options):
        game = product(RULES, (update, update), **options)
        return returns(game, pair[0][None], pair[1][None], 4, 1.0, common_library(*pair))

    each = [value(first=tuple(first)) for first in debts]
    assert len(each) == 7 and not np.allclose(each[0], np.mean(each, axis=0))
    expected = 0.7 * each[0] + 0.3 * np.mean(each, axis=0)
    np.testing.assert_allclose(value(exploring_starts=0.3), expected)


def test_only_a_wrapping_board_is_reduced():
    assert len(np.unique(representatives(make_rules("loqa")))) == 162
    assert len(np.unique(representatives(make_rules("mate")))) == 1458


def test_the_reduced_game_has_the_same_returns():
    stands_for = representatives(RULES)
    (whole, *pair), (reduced, *_) = game_and_policies(RULES), game_and_policies(RULES, stands_for)
    pair = [each.reshape(7, 128, 3)[:, stands_for].reshape(1, -1, 3) for each in pair]
    both = [returns(game, *pair, 4, 1.0, common_library(*pair)) for game in (whole, reduced)]
    assert len(whole.start) == 4 * len(reduced.start)
    np.testing.assert_allclose(*both)


@pytest.mark.parametrize(
    ("rules", "alike"),
    [("loqa", True), ("pax", True), ("mate", True), ("lola", False), ("asymmetric", False)],
)
def test_which_games_look_the_same_from_both_seats(rules, alike):
    assert seats_are_alike(make_rules(rules)) == alike
