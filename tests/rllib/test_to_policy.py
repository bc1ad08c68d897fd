"""RLlib's modules as policies."""

import os
import pickle
import shutil

import numpy as np
import pytest
import torch
import tree
from gymnasium.spaces import Box, Discrete
from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule
from ray.rllib.connectors.env_to_module import FlattenObservations, MeanStdFilter
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModule
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner

from coin_envs import make_rules, rollout
from coin_envs.analysis import evaluate, league
from coin_envs.engine.tracked_batch import agent_names
from coin_envs.policies import save_policy
from coin_envs.policies.checkpoints.reading import is_checkpoint
from coin_envs.rllib import AsymCoinGame, CoinGame, ppo_config, to_policy
from tests.games import busy


def make_module(rules="default", inference_only=True, **model):
    rules = make_rules(rules, obs_flat=True)
    torch.manual_seed(0)
    return DefaultPPOTorchRLModule(
        observation_space=Box(0, 1, rules.obs_shape),
        action_space=Discrete(rules.num_actions),
        inference_only=inference_only,
        model_config={
            "fcnet_hiddens": [16],
            "lstm_cell_size": 8,
            "vf_share_layers": False,
            **model,
        },
    )


def taken(logits, actions):
    return np.take_along_axis(logits.softmax(-1).numpy(), actions[..., None], -1)[..., 0]


@pytest.mark.parametrize("rules", ["default", "loqa", "pax", "mfos"])
def test_plays_with_the_modules_probabilities(rules):
    module = make_module(rules)
    policy = to_policy(module, rules=rules, player="blue")
    played = rollout("random", policy, episodes=4, rules=rules)
    obs = torch.tensor(played.obs[:, :-1, 1]).flatten(2).float()
    logits = module.forward_inference({"obs": obs})["action_dist_inputs"]
    expected = taken(logits, played.actions[..., 1])
    np.testing.assert_allclose(played.action_prob[..., 1], expected, rtol=1e-5)


@pytest.mark.parametrize("inference_only", [True, False])
def test_a_recurrent_module_remembers(inference_only):
    module = make_module(use_lstm=True, inference_only=inference_only)
    played = rollout(to_policy(module, rules="default"), "random", episodes=3)
    obs = torch.tensor(played.obs[:, :-1, 0]).flatten(2).float()
    state = tree.map_structure(lambda s: s.expand(3, *s.shape), module.get_initial_state())
    logits = module.forward_inference({"obs": obs, "state_in": state})["action_dist_inputs"]
    expected = taken(logits, played.actions[..., 0])
    np.testing.assert_allclose(played.action_prob[..., 0], expected, rtol=1e-5)


def test_later_training_does_not_change_the_policy():
    module = make_module()
    policy = to_policy(module, rules="default")
    before = evaluate(policy, "defect", method="exact").reward_per_step[0]
    torch.nn.init.normal_(next(module.parameters()))
    assert evaluate(policy, "defect", method="exact").reward_per_step[0] == before
    assert evaluate(to_policy(module, "default"), "defect").reward_per_step[0] != before


def test_under_the_shared_view_one_module_in_both_seats_needs_its_player():
    module = make_module("marltoolbox")
    with pytest.raises(ValueError, match="both seats"):
        evaluate(to_policy(module, "marltoolbox"), to_policy(module, "marltoolbox"))
    policy = to_policy(module, rules="marltoolbox", player="red")
    red, blue = evaluate(policy, policy, rules="marltoolbox", method="exact").reward_per_step
    assert red == pytest.approx(blue, abs=1e-6)


def test_what_does_not_fit_is_refused():
    module = make_module()
    with pytest.raises(ValueError, match=r"4 actions, but pax has \(36,\) and 5"):
        to_policy(module, rules="pax")
    with pytest.raises(ValueError, match="does not know which rules"):
        to_policy(module)
    with pytest.raises(TypeError, match="choose one"):
        to_policy(module.as_multi_rl_module())
    with pytest.raises(TypeError, match="get_module"):
        to_policy(None)


def probabilities(policy):
    return rollout(policy, "random", episodes=3).action_prob[..., 0]


def check_same(loaded, module):
    expected = probabilities(to_policy(module, "default"))
    np.testing.assert_array_equal(probabilities(loaded), expected)


@pytest.mark.slow
def test_a_recurrent_module_is_exported(tmp_path):
    pytest.importorskip("onnxscript")
    policy = to_policy(make_module(use_lstm=True, inference_only=False), rules="default")
    save_policy(policy, tmp_path / "lstm.onnx")
    exported = probabilities(tmp_path / "lstm.onnx")
    np.testing.assert_allclose(exported, probabilities(policy), atol=1e-5)


@pytest.mark.parametrize("inference_only", [True, False])
@pytest.mark.parametrize(
    "model",
    [
        {"use_lstm": True, "vf_share_layers": True},
        {"fcnet_hiddens": (np.int64(5), 7), "fcnet_activation": "swish"},
        {"fcnet_kernel_initializer": lambda weights: torch.nn.init.normal_(weights)},
    ],
)
def test_a_saved_module_plays_as_it_did(tmp_path, monkeypatch, inference_only, model):
    module = make_module(inference_only=inference_only, **model)
    module.save_to_path(tmp_path / "module")
    monkeypatch.setenv("HOME", str(tmp_path))
    generator = torch.manual_seed(1).get_state()
    loaded = to_policy("~/module", "default")
    assert torch.get_rng_state().equal(generator)
    check_same(loaded, module)


def test_the_player_chooses_a_module_of_a_checkpoint(tmp_path):
    blue = DefaultPPOTorchRLModule(
        observation_space=Box(0, 1, (36,)),
        action_space=Discrete(4),
        model_config=DefaultModelConfig(fcnet_hiddens=[3]),
    )
    modules = MultiRLModule()
    for name, module in {"player_red": make_module(), "player_blue": blue}.items():
        modules.add_module(name, module)
    modules.save_to_path(tmp_path)
    weights = tmp_path / "player_blue" / "module_state.pkl"
    weights.write_bytes(pickle.dumps(blue.get_state(), protocol=4))  # arrays take another form
    for name, module in modules.items():
        check_same(to_policy(tmp_path, "default", name), module)
    with pytest.raises(ValueError, match=r"rules of .* are unknown"):
        to_policy(tmp_path)
    red = [to_policy(tmp_path / "player_red", "marltoolbox") for _ in range(2)]
    assert red[0].player == 0 and red[0].source == red[1].source


def save_run(folder, config):
    """Save a runner and its modules where an algorithm does, without starting Ray."""
    runner = MultiAgentEnvRunner(config.env_runners(num_envs_per_env_runner=1))
    runner.save_to_path(folder / "env_runner")
    runner.module.save_to_path(folder / "learner_group/learner/rl_module")
    return runner.module


def test_a_checkpoint_gives_its_rules_and_a_module_for_each_seat(tmp_path):
    class Tag:
        """cloudpickle stores this class by value."""

    rules, names = make_rules("loqa", max_steps=9, obs_view="shared"), ["b", "a"]
    config = ppo_config(rules).environment(AsymCoinGame, env_config={"players_ids": names})
    config.multi_agent(policies=set(names), policy_mapping_fn=lambda a, *_, tag=Tag(), **__: a)  # noqa: B008
    config.env_runners(env_to_module_connector=lambda *_: FlattenObservations(multi_agent=True))
    modules, rules = save_run(tmp_path, config), make_rules(rules, asymmetric=True)
    live = [to_policy(modules[name], rules, seat) for seat, name in enumerate(names)]
    expected = rollout(*live, episodes=2)
    assert is_checkpoint(tmp_path) and not is_checkpoint(tmp_path.parent)
    parts = [tmp_path / "learner_group/learner/rl_module" / name for name in names]
    for pair in ([tmp_path] * 2, parts):
        played = rollout(*map(to_policy, pair), episodes=2)
        assert played.rules == rules
        np.testing.assert_array_equal(played.action_prob, expected.action_prob)
    with pytest.raises(ValueError, match="was trained under loqa with"):
        to_policy(tmp_path, rules="default")


@pytest.mark.parametrize("name", ["mate4", "meltingpot"])
def test_a_checkpoint_of_a_larger_game_plays_each_seat_with_its_module(tmp_path, name):
    rules = busy(name)
    modules = save_run(tmp_path / "ppo", ppo_config(rules))
    live = [to_policy(modules[agent], rules, agent) for agent in agent_names(rules)]
    played = rollout(tmp_path / "ppo", episodes=2)
    assert played.rules == rules
    np.testing.assert_array_equal(played.action_prob, rollout(*live, episodes=2).action_prob)
    last = to_policy(tmp_path / "ppo", player=rules.players - 1)
    np.testing.assert_array_equal(probabilities(last), probabilities(live[-1]))
    with pytest.raises(ValueError, match="policy 'ppo' was made for"):
        rollout(tmp_path / "ppo", rules="mate", episodes=1)


def test_a_checkpoint_plays_in_a_league_and_on_the_command_line(cli, tmp_path):
    modules = save_run(tmp_path / "ppo", ppo_config("loqa"))
    expected = evaluate("defect", to_policy(modules["player_blue"], "loqa")).reward_per_step
    table = league([tmp_path / "ppo", "defect"])
    np.testing.assert_allclose(table["defect", "ppo"].reward_per_step, expected, atol=1e-6)
    assert "loqa" in cli("league ppo defect")
    assert cli("play ppo defect") == cli("play ppo defect --rules loqa")


def test_a_checkpoint_that_would_be_guessed_at_is_refused(tmp_path):
    class Mine(CoinGame):
        pass

    save_run(tmp_path / "own", ppo_config("loqa").environment(Mine))
    with pytest.raises(ValueError, match=r"unknown.*Mine"):
        to_policy(tmp_path / "own")
    assert to_policy(tmp_path / "own", rules="loqa").rules == make_rules("loqa")
    scaled = ppo_config().env_runners(
        env_to_module_connector=lambda *_: MeanStdFilter(multi_agent=True)
    )
    save_run(tmp_path, scaled)
    for folder in (tmp_path, tmp_path / "learner_group/learner/rl_module/player_red"):
        with pytest.raises(ValueError, match="connector MeanStdFilter"):
            to_policy(folder, rules="default")
    shutil.rmtree(tmp_path / "env_runner/env_to_module_connector")
    with pytest.raises(ValueError, match="connector that its config gives"):
        to_policy(tmp_path)
    renamed = ppo_config().multi_agent(policies={"x", "y"}, policy_mapping_fn=lambda *_, **__: "x")
    save_run(tmp_path / "renamed", renamed)
    with pytest.raises(ValueError, match="seats are unknown"):
        to_policy(tmp_path / "renamed")


def test_no_code_in_a_checkpoint_is_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    class Custom(DefaultPPOTorchRLModule):
        pass

    module = make_module()
    module.save_to_path(tmp_path)
    (tmp_path / "module_state.pkl").write_bytes(pickle.dumps({"pi": MakesAFolder()}))
    with pytest.raises(ValueError, match="mkdir, which is not a plain value"):
        to_policy(tmp_path, "default")
    assert not (tmp_path / "ran").exists()
    module.__class__ = Custom
    module.save_to_path(tmp_path)
    with pytest.raises(ValueError, match=r"not RLlib's default PPO module.*from_checkpoint"):
        to_policy(tmp_path, "default")


def test_what_is_no_whole_checkpoint_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nothing"):
        to_policy(tmp_path / "nothing")
    with pytest.raises(ValueError, match="not the folder of an RLlib checkpoint"):
        to_policy(tmp_path)
    make_module().save_to_path(tmp_path / "red")
    weights = tmp_path / "red" / "module_state.pkl"
    for damaged in (weights.read_bytes()[:-50], b"", pickle.dumps({})):
        weights.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"cannot read the module in .*red"):
            to_policy(tmp_path / "red", "default")
