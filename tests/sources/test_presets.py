"""Each preset against a sample of the game that it follows, in `tests/data/sources/`.

A sample is what the source's own code did, as plain numbers. A board is the players' cells and then
their coins', each as `side * row + column`, or -1 for an absent coin. Unless a sample gives its
`players` and `grid_size`, they are 2 and 3. The rooms are compared in `tests/room/`.

- `starts`: how often each arrangement (see `arrangement`) came up in 8,000 resets.
- `steps`: 60 steps of random play, chosen so that every way for two players to meet each other and
  the coins occurs, and many ways for more. `ones` are the places of the ones in each player's
  flattened observation, twice for a 2. Reciprocators' code gets only the first seat's right.
  `picks` are `took_own` and then `took_other` for red and blue, or null if the source has none.
- `respawns`: for each way to take a coin, one step played again and again, and how often each
  placing of the coins followed.
- `max_steps`: where the source ended an episode. LOLA, POLA, LOQA and pax leave the length to the
  caller, as Reciprocators does, so theirs is that of their experiments, and
  LOLA-DiCE's is LOLA's.
"""

import dataclasses
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from coin_envs import PRESETS, CoinGameBatch, Rules, make_rules

FOLDER = Path(__file__).parents[1] / "data/sources"
SAMPLES = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
GRIDS = [name for name, rules in PRESETS.items() if isinstance(rules, Rules)]
NAMES = [name for name in GRIDS if name != "jaxmarl"]  # which is tested against JaxMARL itself
DRAWS = 8000


def batch_at(rules, boards, repeats=1):
    cells = np.repeat(boards, repeats, axis=0).T
    places = np.where(
        cells[..., None] < 0, -1, np.stack(np.divmod(cells, rules.grid_size), axis=-1)
    )
    games = CoinGameBatch(cells.shape[1], rules=rules)
    games.reset(seed=0)
    positions, coins = np.split(places, 2)
    games.set_state(dataclasses.replace(games.get_state(), positions=positions, coins=coins))
    return games


def boards_of(games):
    state = games.get_state()
    rows, columns = np.concatenate([state.positions, state.coins]).T
    return np.where(rows < 0, -1, games.rules.grid_size * rows + columns)


def arrangement(board):
    """Who shares a cell with whom: each thing's cell becomes the index of the first thing on it.

    More players have too many rare arrangements. Theirs is how many cells they stand on, and
    whether a coin lies on one of those.
    """
    if len(board) > 4:
        players, coins = set(board[: len(board) // 2]), board[len(board) // 2 :]
        return len(players), int(not players.isdisjoint(coins))
    return tuple(-1 if cell < 0 else board.index(cell) for cell in board)


def same_distribution(ours, rows):
    """The same outcomes are possible, and their frequencies are within 5 standard errors."""
    ours, theirs = Counter(ours), Counter({tuple(outcome): count for *outcome, count in rows})
    if ours.keys() != theirs.keys():
        return False
    a, b = (np.array([counts[key] for key in ours]) for counts in (ours, theirs))
    pooled = (a + b) / (a.sum() + b.sum())
    error = np.sqrt(pooled * (1 - pooled) * (1 / a.sum() + 1 / b.sum()))
    return (abs(a / a.sum() - b / b.sum()) <= 5 * error).all()


def differences(sample, rules):
    """The respects in which `rules` do not play as the sample does."""
    if (rules.players, rules.grid_size) != (sample.get("players", 2), sample.get("grid_size", 3)):
        yield "size"
        return
    for name in ("num_actions", "obs_shape", "max_steps"):
        if not np.array_equal(getattr(rules, name), sample[name]):
            yield name
    if rules.num_actions < sample["num_actions"]:
        return
    games = CoinGameBatch(DRAWS, rules=rules)
    games.reset(seed=0)
    if not same_distribution(map(arrangement, boards_of(games).tolist()), sample["starts"]):
        yield "starts"
    try:
        yield from step_differences(sample["steps"], rules)
        yield from respawn_differences(sample["respawns"], rules)
    except ValueError as error:
        if "does not fit the rules" not in str(error):
            raise
        yield "boards"


def step_differences(steps, rules):
    theirs = {key: [step[key] for step in steps] for key in steps[0]}
    before, after = np.array(theirs["before"]), np.array(theirs["after"])
    games = batch_at(rules, before)
    step, ours = games.step(np.transpose(theirs["actions"])), boards_of(games)
    if not np.array_equal(ours[:, : rules.players], after[:, : rules.players]):
        yield "moves"
    if step.rewards.T.tolist() != theirs["rewards"]:
        yield "rewards"
    picks = np.concatenate([step.took_own, step.took_other]).T
    if theirs["picks"][0] is not None and picks.tolist() != theirs["picks"]:
        yield "picks"
    # A taken coin returns by each side's own chance; one that nobody took stays.
    quiet = ~picks.any(axis=1)
    if not np.array_equal(ours[quiet, rules.players :], after[quiet, rules.players :]):
        yield "coins"
    obs = batch_at(rules, after).observe()[: len(theirs["ones"][0])].swapaxes(0, 1).astype(int)
    ones = [[np.arange(view.size).repeat(view.flat).tolist() for view in views] for views in obs]
    if ones != theirs["ones"]:
        yield "observations"


def respawn_differences(respawns, rules):
    for case in respawns:
        games = batch_at(rules, [case["before"]], DRAWS)
        games.step(np.repeat([case["actions"]], DRAWS, axis=0).T)
        coins = boards_of(games)[:, rules.players :]
        if not same_distribution(map(tuple, coins.tolist()), case["coins"]):
            yield "respawns"
            return


@pytest.mark.parametrize("name", NAMES)
def test_a_preset_plays_as_its_source(name):
    assert list(differences(SAMPLES[name], PRESETS[name])) == []


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_fits_no_other_preset(name):
    """Even at the sample's own length, which alone would tell most presets apart."""
    sample = SAMPLES[name]
    for other in set(GRIDS) - {name}:
        rules = make_rules(other, max_steps=sample["max_steps"])
        assert next(differences(sample, rules), None), other


@pytest.mark.parametrize(
    ("name", "change", "noticed"),
    [
        ("default", {"moves": ["right", "left", "up", "down"]}, "moves"),
        ("default", {"start": "independent"}, "starts"),
        ("default", {"spawn": "anywhere"}, "respawns"),
        ("default", {"tie": "random"}, "picks"),
        ("default", {"payoffs": [[1, 1, -2], [1, 1, -1]]}, "rewards"),
        ("default", {"noise": 0.1}, "moves"),
        ("mate", {"edges": "wrap"}, "moves"),
        ("mate", {"next_owner": "other"}, "respawns"),
        ("mate", {"spawn": "anywhere"}, "respawns"),
        ("mixed_motive", {"pickup": "either"}, "boards"),  # nobody could stand on a coin
        ("lola", {"tie": "both"}, "rewards"),
        ("lola_dice", {"obs_layout": "hwc"}, "observations"),
        ("mfos", {"spawn": "free"}, "boards"),
        ("pax", {"obs_view": "own"}, "observations"),
        ("mate4", {"penalty_per": "coin"}, "rewards"),
        ("mate4", {"next_owner": "other"}, "respawns"),
        ("loqa3", {"penalty_per": "thief"}, "rewards"),
        ("loqa3", {"start": "distinct"}, "starts"),
        ("reciprocators", {"obs_others": "pooled"}, "observations"),
    ],
)
def test_one_wrong_field_is_noticed(name, change, noticed):
    assert noticed in differences(SAMPLES[name], make_rules(name, **change))
