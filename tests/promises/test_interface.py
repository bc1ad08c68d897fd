"""A program written for the first release keeps working: names, arguments, flags and pickles."""

import json
import pkgutil
from pathlib import Path

import pytest

from tests.promises.interface import breaks, describe_commands, describe_module, signature_of

STORED = json.loads((Path(__file__).parents[1] / "data/interface_v1.json").read_text())

# Defaults that became `None`, which leaves the choice to the algorithm or the task.
ALLOWED = {
    # A program sees no difference: `test_training_still_takes_two_million_steps`.
    "train: the default of steps was 2000000 and is None",
    "train: the default of --steps was 2000000 and is None",
    # A correction: two selfish learners earn about 0 however well they play, so they are ranked by
    # pick speed. Against an opponent nothing changes: `test_a_tune_journal_resumes`.
    "tune: the default of --metric was reward_per_step and is None",
}

# Pickles, RLlib checkpoints and Gymnasium specs hold these paths.
PICKLED = {
    "core.rules": ["Rules"],
    "envs.single": ["CoinGameEnv", "AsymCoinGameEnv"],
    "envs.vector": ["CoinGameVectorEnv", "AsymCoinGameVectorEnv"],
    "rllib.environments": [
        "CoinGame",
        "AsymCoinGame",
        "VectorizedCoinGame",
        "AsymVectorizedCoinGame",
        "SavedGames",
    ],
    "rllib.fragments": ["FragmentsToBatch", "make_connector"],
    "rllib.metrics": ["on_episode_end"],
    "rllib.ppo": ["BatchedPPOConfig", "own_policy"],
    "rllib.runner": ["BatchedRunner"],
}


def modules(names):
    """Importing RLlib takes seconds."""
    slow = [pytest.mark.slow]
    return [pytest.param(name, marks=slow if "rllib" in name else []) for name in names]


@pytest.mark.parametrize("module", modules(STORED["modules"]))
def test_names_and_signatures(module):
    old = STORED["modules"][module]
    names = [name for name in old if "." not in name]
    assert set(breaks(old, describe_module(module, names))) <= ALLOWED
    if not module.startswith("coin_envs.envs."):  # which Gymnasium finds by path
        assert set(names) <= set(pkgutil.resolve_name(module).__all__)


def test_commands_and_flags():
    assert set(breaks(STORED["commands"], describe_commands())) <= ALLOWED


@pytest.mark.slow
def test_training_still_takes_two_million_steps(cli):
    """The command hands its `None` on to `train`. A tiny network in large batches is quick."""
    run = cli("train --json --param hidden=1 --param num_envs=5000 --param minibatch=50000")
    assert json.loads(run)["steps"] == 2_000_000


@pytest.mark.parametrize("module", modules(PICKLED))
def test_the_paths_that_pickles_name(module):
    for name in PICKLED[module]:
        assert callable(pkgutil.resolve_name(f"coin_envs.{module}:{name}"))


def old(a, /, b, c=1, *, d=2, **more): ...


@pytest.mark.parametrize(
    ("new", "fault"),
    [
        (lambda z, /, b, c=1, *, e=0, d=2, **rest: 0, None),
        (lambda a, /, b=0, c=1, d=2, **more: 0, None),
        (lambda a, /, x, c=1, *, d=2, **more: 0, "b is gone"),
        (lambda a, /, b, e=0, c=1, *, d=2, **more: 0, "c has moved"),
        (lambda a, /, b, *, c=1, d=2, **more: 0, "c has moved"),
        (lambda a, b, /, c=1, *, d=2, **more: 0, "b is gone"),
        (lambda a, /, b, c=1, *, d=3, **more: 0, "the default of d was 2 and is 3"),
        (lambda a, /, b, c, *, d=2, **more: 0, "the default of c was 1 and is <required>"),
        (lambda a, /, b, c=1, *, d=2, e, **more: 0, "e is new and has no default"),
        (lambda a, /, b, c=1, *, d=2: 0, "** is gone"),
    ],
)
def test_additions_pass_and_breaks_do_not(new, fault):
    found = breaks({"f": signature_of(old)}, {"f": signature_of(new), "g": "value"})
    assert found[:1] == ([f"f: {fault}"] if fault else [])


def test_a_lost_name_or_a_changed_kind_is_a_break():
    before = {"C.size": "value", "C.run": [], "play": [["--set", "repeatable", "None"]]}
    after = {"C.size": [], "play": [["--set", "option", "None"]]}
    assert breaks(before, after) == [
        "C.size is another kind of thing",
        "C.run is gone",
        "play: --set was repeatable and is option",
    ]
