"""The CUDA device, on a GPU or under numba's simulator. `test_cuda.py` runs this file."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings

from coin_envs import PRESETS, CoinGameBatch, make_rules
from coin_envs.engine.cuda.kernels import BLOCK, SIMULATED
from tests.conformance import check_against_cpu, check_refused_games, host
from tests.games import TWO_PLAYER_PRESETS, any_rules, assert_same, fixed_actions


@pytest.mark.parametrize("name", TWO_PLAYER_PRESETS)
def test_presets_have_the_cpus_bits(name):
    rules = make_rules(name, max_steps=2) if SIMULATED else PRESETS[name]
    games = CoinGameBatch(21 if SIMULATED else 10_001, rules=rules, device="cuda")
    check_against_cpu(games, rules.max_steps + 1)


@settings(max_examples=4 if SIMULATED else 50)
@given(any_rules)
def test_any_rules_have_the_cpus_bits(rules):
    rules = make_rules(rules, grid_size=min(rules.grid_size, 5)) if SIMULATED else rules
    check_against_cpu(CoinGameBatch(BLOCK + 3, rules=rules, device="cuda"), 2 if SIMULATED else 20)


def test_refused_games():
    check_refused_games(CoinGameBatch(5, max_steps=1, device="cuda"))


def test_tensors_masks_out_states_and_copies():
    cpu, games = CoinGameBatch(30), CoinGameBatch(30, device="cuda")
    cpu.reset(seed=1)
    for each in (games, cpu):
        each.set_state(cpu.get_state(), seed=2)
    actions, live = fixed_actions(cpu.rules, 30, 0), np.arange(30) % 3 > 0
    step = games.step(actions)
    cpu.step(actions)
    games = copy.deepcopy(pickle.loads(pickle.dumps(games)))
    strided = torch.tensor(np.where(live, actions, 99).T.copy(), device=step.obs.device).T
    mask = torch.tensor(live, device=step.obs.device)
    for given_actions in (strided, (strided[0].to(torch.uint8), strided[1])):
        assert games.step(given_actions, mask=mask, out=step) is step
        assert_same({k: host(v) for k, v in vars(step).items()}, vars(cpu.step(actions, mask=live)))
    for call, message in [
        (lambda: games.step(strided.float()), "integers"),
        (lambda: games.step(strided.T), "shape"),
        (lambda: games.step(strided, mask=mask.int()), "bool"),
        (lambda: games.reset(out=step.obs[:, 1:]), "obs must be"),
        (lambda: games.reset(out=cpu.observe()), "torch tensor"),
        (
            lambda: games.step(strided, out=dataclasses.replace(step, took_own=step.took_other)),
            "share",
        ),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    assert_same(games.get_state(), cpu.get_state())


@pytest.mark.parametrize("call", ["step", "reset", "observe"])
def test_autograd_notices_that_out_was_overwritten(call):
    games, actions = CoinGameBatch(2, device="cuda", obs_dtype="float32"), np.zeros((2, 2), int)
    games.reset(seed=0)
    step = games.step(actions)
    loss = (torch.ones_like(step.obs[0], requires_grad=True) * step.obs[0]).sum()
    games.step(actions, out=step) if call == "step" else getattr(games, call)(out=step.obs)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.skipif(SIMULATED, reason="needs a GPU")
def test_a_cuda_graph_replays_steps_and_resets():
    cpu, games = CoinGameBatch(300), CoinGameBatch(300, device="cuda")
    actions = torch.tensor(fixed_actions(cpu.rules, 300, 0), device="cuda")
    games.reset(seed=0)
    step, graph = games.step(actions), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        games.step(actions, out=step)
        games.reset(mask=step.truncated, out=step.obs)
    games.reset(seed=0)
    cpu.reset(seed=0)
    for _ in range(45):
        graph.replay()
        assert_same(host(step.obs), cpu.reset(mask=cpu.step(host(actions)).truncated))
