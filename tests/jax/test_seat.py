import jax
import jax.numpy as jnp
import numpy as np
import pytest

from coin_envs import make_rules, rollout
from coin_envs.jax import CoinGame
from coin_envs.policies import as_policy
from tests.agents import Custom, Recurrent, counting
from tests.games import assert_same


def actions_of(game, red, blue, key, num_envs, episodes=1):
    """The actions (steps, 2, N) of some episodes in a row."""
    seats = game.seat(red, player="red"), game.seat(blue, player="blue")

    def advance(carry, _):
        state, memories = carry
        actions = [seat.act(state, memory) for seat, memory in zip(seats, memories, strict=True)]
        state, step = game.step(state, actions)
        memories = [seat.update(memory, step) for seat, memory in zip(seats, memories, strict=True)]
        return (game.reset_where(state, step.truncated)[0], memories), jnp.stack(actions)

    state, _ = game.reset(key, num_envs=num_envs)
    first = state, [seat.reset(state) for seat in seats]
    return jax.lax.scan(advance, first, length=episodes * game.rules.max_steps)[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("red", "blue", "rules"),
    [
        (Custom(counting, 3), as_policy("grim", rules="loqa"), make_rules(max_steps=8, noise=0.2)),
        ("random", "tit_for_tat", make_rules("pax", grid_size=7, max_steps=60)),
    ],
)
def test_a_seat_draws_the_actions_of_rollout(red, blue, rules):
    played = jax.jit(lambda: actions_of(CoinGame(rules), red, blue, 5, 50))()
    expected = rollout(red, blue, rules=rules, episodes=50, seed=5).actions
    assert_same(played.transpose(2, 0, 1), expected.astype(np.int32))


@pytest.mark.slow
def test_vmapped_games_start_each_episode_with_a_fresh_memory():
    """Red's action is its memory: how often it has been robbed, up to 2."""

    def choose(view, memory):
        return (np.minimum(memory + view.took_other[1], 2),) * 2

    class Sure(Custom):
        def act(self, view, memory):
            probs, memory = super().act(view, memory)
            return np.round(probs), memory

    game, keys = CoinGame(), jax.random.split(jax.random.key(0), 30)
    play = jax.vmap(lambda key: actions_of(game, Sure(choose, 3), "defect", key, None, 2))
    red = jax.jit(play)(keys)[..., 0]
    assert red[:, 19].mean() > 1.5 and not red[:, 20].any()


def test_a_game_that_stood_still_keeps_its_memory():
    game = CoinGame()
    seat = game.seat(Custom(lambda view, memory: (1 - memory,) * 2), player="red")
    state, _ = game.reset(0, num_envs=3)
    _, step = game.step(state, np.array([[0, 9, 0], [0, 0, 0]]))
    assert seat.update(seat.reset(state), step).tolist() == [0, 1, 0]


def test_what_a_seat_refuses():
    game = CoinGame()
    state, _ = game.reset(0, num_envs=3)
    for call, message in [
        (lambda: game.seat(Recurrent()), "not finite"),
        (lambda: game.seat(as_policy("grim", rules="pax")), "coins=2"),
        (lambda: game.seat("grim", player="green"), "player"),
        (lambda: game.seat("grim").act(state, 0), r"array \(3,\)"),
        (lambda: CoinGame(grid_size=4).seat("grim").reset(state), "grid_size 3"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
