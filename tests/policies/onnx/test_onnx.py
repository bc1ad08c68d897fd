"""ONNX files as policies: those that `export_onnx` writes, and those that others made."""

import json
import os
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from coin_envs import PRESETS, make_rules, rollout
from coin_envs.analysis import evaluate
from coin_envs.policies import as_policy, export_onnx, save_policy
from tests.games import busy

onnx = pytest.importorskip("onnx")
torch = pytest.importorskip("torch")
pytest.importorskip("onnxscript")

from tests.inference.graphs import save  # noqa: E402

SAMPLE = Path(__file__).parents[2] / "data" / "policy_v1.onnx"
WEIGHTS = np.random.default_rng(0).normal(size=(36, 4)).astype(np.float32).round(2)


class Lstm(torch.nn.Module):
    memory_size = 16

    def __init__(self):
        super().__init__()
        self.cell, self.head = torch.nn.LSTMCell(36, 8), torch.nn.Linear(8, 4)
        self.dropout = torch.nn.Dropout()

    def forward(self, obs, memory):
        h, c = self.cell(obs.flatten(1), memory.chunk(2, dim=1))
        return 20 * self.head(self.dropout(h)), torch.cat([h, c], dim=1)


def linear(*more):
    layer = torch.nn.Linear(36, 4, bias=False)
    layer.weight.data = torch.tensor(WEIGHTS.T)
    return torch.nn.Sequential(torch.nn.Flatten(), layer, *more)


def graph(folder, inputs, outputs, body, obs="obs"):
    """A graph whose `body` starts from `scores`, the logits of `linear()` for `obs`."""
    numbers = ", ".join(f"{value:.2f}" for value in WEIGHTS.ravel())
    text = f"""model ({inputs}) => ({outputs}) <float[36, 4] weights = {{{numbers}}}> {{
        flat = Flatten({obs})
        scores = MatMul(flat, weights)
        {body}
    }}"""
    return save(folder, text)


def assert_same_play(ours, theirs, rules="default", blue=None):
    got, expected = (
        rollout(each, blue or each, episodes=6, rules=rules, seed=3) for each in (ours, theirs)
    )
    np.testing.assert_array_equal(got.actions, expected.actions)
    np.testing.assert_allclose(got.action_prob, expected.action_prob, atol=1e-5)


def with_header(folder, change):
    model = onnx.load(SAMPLE)
    (entry,) = model.metadata_props
    entry.value = change(json.loads(entry.value))
    onnx.save(model, folder / "changed.onnx")
    return folder / "changed.onnx"


@pytest.fixture(scope="module")
def recurrent(tmp_path_factory):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = Lstm()
    path = tmp_path_factory.mktemp("recurrent") / "lstm.onnx"
    export_onnx(module, path, rules="loqa")
    return module, path


@pytest.fixture(scope="module")
def seatless(tmp_path_factory):
    path = tmp_path_factory.mktemp("seatless") / "linear.onnx"
    save_policy(as_policy(linear(torch.nn.Softmax(1)), "marltoolbox", output="probs"), path)
    return path


@pytest.mark.parametrize("rules", ["loqa", "default"])
def test_file_and_module_agree_over_whole_recurrent_episodes_in_both_seats(recurrent, rules):
    module, path = recurrent
    assert_same_play(as_policy(path), as_policy(module, rules="loqa"), rules)


def test_an_export_is_one_file_of_probabilities_for_any_batch(recurrent):
    module, path = recurrent
    assert os.listdir(path.parent) == [path.name]
    assert module.training
    policy = as_policy(str(path))
    assert (policy.rules, policy.player, policy.memory_states) == (PRESETS["loqa"], None, None)
    session = policy.wiring.graph._session
    for count in (1, 2, 500):
        feed = {"obs": np.ones((count, 4, 3, 3), "f"), "recurrent_in": np.zeros((count, 16), "f")}
        probs, memory = session.run(["probs", "recurrent_out"], feed)
        np.testing.assert_allclose(probs.sum(axis=1), np.ones(count), atol=1e-6)
        assert memory.shape == (count, 16)


def test_a_file_plays_as_an_opponent_with_a_memory_for_each_episode(recurrent):
    module, path = recurrent
    seen = []
    for opponent in (str(path), as_policy(module, rules="loqa")):
        envs = gymnasium.make_vec("CoinGame-v0", 3, opponent=opponent, max_steps=5)
        envs.reset(seed=0)
        seen.append([envs.step(np.zeros(3, int))[0] for _ in range(17)])
    np.testing.assert_array_equal(*seen)


def test_a_file_without_memory_is_solved_exactly(seatless):
    outcome = evaluate(seatless, "tit_for_tat")
    expected = evaluate(as_policy(linear(), "marltoolbox"), "tit_for_tat", method="exact")
    assert outcome.exact
    np.testing.assert_allclose(outcome.reward_per_step, expected.reward_per_step, atol=1e-6)


def test_one_path_in_both_seats_needs_a_seat_under_the_shared_view(seatless, monkeypatch):
    monkeypatch.chdir(seatless.parent)
    with pytest.raises(ValueError, match="both seats"):
        evaluate(seatless, seatless.name, rules="marltoolbox")
    seated = as_policy(seatless, player="red")
    red, blue = evaluate(seated, seated, rules="marltoolbox").reward_per_step
    assert red == pytest.approx(blue)


def test_a_loaded_export_can_be_saved_again_with_a_seat(seatless, tmp_path):
    save_policy(as_policy(seatless, player="blue"), tmp_path / "blue.onnx")
    assert_same_play(tmp_path / "blue.onnx", as_policy(linear(), "marltoolbox", "blue"))


@pytest.mark.parametrize(("name", "seat"), [("mate4", 3), ("socialjax", 1)])
def test_a_larger_game_is_exported_with_its_rules_and_seat(tmp_path, name, seat):
    rules, path = busy(name), tmp_path / "agent.onnx"
    layer = torch.nn.Linear(np.prod(rules.obs_shape), rules.num_actions)
    policy = as_policy(torch.nn.Sequential(torch.nn.Flatten(), layer), rules, seat)
    save_policy(policy, path)
    assert (as_policy(path).rules, as_policy(path).player) == (rules, seat)
    assert json.loads(onnx.load(path).metadata_props[0].value)["version"] == 2
    assert_same_play(path, policy, rules)
    for other in ("mate", "meltingpot"):
        with pytest.raises(ValueError, match="policy 'agent' was made for"):
            rollout(path, "random", rules=other, episodes=1)
    with pytest.raises(ValueError, match="policy 'policy_v1' was made for"):
        rollout(SAMPLE, "random", rules=rules, episodes=1)


def test_format_1_still_plays_as_the_module_that_it_was_made_of():
    policy = as_policy(SAMPLE)
    assert (policy.rules, policy.player) == (PRESETS["lola"], 1)
    at_home = rollout("defect", policy, episodes=1, rules="lola").action_prob[0, :4, 1]
    np.testing.assert_allclose(at_home, [0.185377, 0.542879, 0.053064, 0.569560], atol=1e-5)
    abroad = rollout(policy, "defect", episodes=1).action_prob[0, :4, 0]
    np.testing.assert_allclose(abroad, [0.145140, 0.455757, 0.434357, 0.693143], atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: json.dumps({"version": 3}), "format 3.*upgrade"),
        (lambda header: json.dumps({"version": 1, "player": 0}), "damaged.*lacks 'rules'"),
        (lambda header: json.dumps({**header, "player": 2}), "damaged.*player"),
        (lambda header: "{", "damaged"),
    ],
)
def test_a_newer_or_damaged_header_is_refused(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        as_policy(with_header(tmp_path, change))


def test_what_contradicts_an_export_is_refused(tmp_path):
    with pytest.raises(ValueError, match="gives probabilities"):
        as_policy(SAMPLE, output="logits")
    with pytest.raises(ValueError, match="made for lola"):
        as_policy(SAMPLE, rules="default")
    with pytest.raises(ValueError, match="grid_size=3"):
        rollout(SAMPLE, "defect", rules=make_rules(grid_size=4))
    (tmp_path / "text.onnx").write_text("no model")
    with pytest.raises(ValueError, match="no usable ONNX model"):
        as_policy(tmp_path / "text.onnx")


class Counting(torch.nn.Module):
    calls = 0

    def forward(self, obs):
        self.calls += 1
        return obs.flatten(1)[:, :4] * self.calls


class Choosing(torch.nn.Module):
    def forward(self, obs):
        return obs.flatten(1)[:, :4].argmax(1)


class Branching(torch.nn.Module):
    def forward(self, obs):
        return obs.flatten(1)[:, :4] * (2 if obs.sum() > 0 else 3)


@pytest.mark.parametrize(
    ("policy", "rules", "message"),
    [
        ("tit_for_tat", None, r"only a torch module.*\.npz"),
        (linear(), None, "give rules="),
        (linear(), "pax", r"expected \(3, 5\)"),
        (linear(torch.nn.Softmax(1)), "default", "output='probs'"),
        (Choosing(), "default", "gives actions"),
        (Counting(), "default", "differ by"),
        (Branching(), "default", "torch cannot export module 'Branching'"),
    ],
)
def test_a_refused_export_leaves_the_old_file(tmp_path, policy, rules, message):
    path = tmp_path / "old.onnx"
    path.write_text("old")
    with pytest.raises(ValueError, match=message):
        export_onnx(policy, path, rules=rules)
    assert (os.listdir(tmp_path), path.read_text()) == (["old.onnx"], "old")


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_plain_export_from_torch_plays_though_it_takes_one_game_at_a_time(tmp_path):
    path = tmp_path / "plain.onnx"
    torch.onnx.export(linear().eval(), (torch.zeros(1, 3, 3, 4),), path, verbose=False)
    assert_same_play(path, linear())
    assert evaluate(path, "defect").exact
    with pytest.raises(ValueError, match="ONNX file already"):
        export_onnx(path, tmp_path / "again.onnx")


OBS, LOGITS = "float[B, 3, 3, 4] obs", "float[B, 4] y"


def test_output_works_as_for_modules(tmp_path):
    path = graph(tmp_path, OBS, LOGITS, "y = Softmax(scores)")
    with pytest.raises(ValueError, match=r"model\.onnx.*output='probs'"):
        rollout(path, "defect")
    assert_same_play(as_policy(path, output="probs"), linear())
    twice = as_policy(linear(torch.nn.Softmax(1)), output="logits")
    assert_same_play(as_policy(path, output="logits"), twice)


def test_an_outputs_name_says_what_it_holds(tmp_path):
    body = "value = ReduceMax<axes = [1]>(scores) probs = Softmax(scores)"
    assert_same_play(graph(tmp_path, OBS, "float[B, 1] value, float[B, 4] probs", body), linear())


def test_ml_agents_names_get_channels_first_an_open_mask_and_memory(tmp_path):
    path = graph(
        tmp_path,
        "float[B, 4, 3, 3] obs_0, float[B, 4] action_masks, float[1, B, 4] recurrent_in",
        "float[B, 4] discrete_actions, float[1, B, 4] recurrent_out",
        """masked = Mul(scores, action_masks)
        recurrent_out = Sub(masked, recurrent_in)
        state = Flatten<axis = 2>(recurrent_out)
        discrete_actions = LogSoftmax(state)""",
        obs="obs_0",
    )

    class Twin(torch.nn.Module):
        memory_size = 4

        def forward(self, obs, memory):
            state = obs.permute(0, 3, 1, 2).flatten(1) @ torch.tensor(WEIGHTS) - memory
            return state, state

    assert_same_play(as_policy(path), Twin())
    assert_same_play(as_policy(path, rules=make_rules(obs_layout="chw")), Twin())


def test_a_recurrent_module_needs_no_renaming(tmp_path):
    body = "z = Sub(scores, memory) y = Identity(z)"
    plain = as_policy(
        graph(tmp_path, f"{OBS}, float[B, 4] memory", f"{LOGITS}, float[B, 4] z", body)
    )
    body = "h_out = Sub(scores, h_in) y = Identity(h_out)"
    named = graph(tmp_path, f"float[B, 4] h_in, {OBS}", f"float[B, 4] h_out, {LOGITS}", body)
    assert_same_play(plain, named)


def test_a_graph_of_its_last_action_is_given_it_and_only_sampled(tmp_path):
    body = """one = Constant<value = int64 {1}>() four = Constant<value = int64 {4}>()
        next = Add(prev_action, one) y = Mod(next, four)"""
    path = graph(tmp_path, f"{OBS}, int64[B, 1] prev_action", "int64[B, 1] y", body)
    episodes = rollout("random", path, episodes=2)
    assert episodes.actions[:, :6, 1].tolist() == [[1, 2, 3, 0, 1, 2]] * 2
    assert np.isnan(episodes.action_prob[..., 1]).all()


VERSION_3 = """version_number = Constant<value = float[1] {3}>()
    best = ArgMax<axis = 1>(scores) discrete_actions = Cast<to = 1>(best)"""


@pytest.mark.parametrize(
    ("outputs", "body"),
    [
        ("int64[B] y", "y = ArgMax<axis = 1, keepdims = 0>(scores)"),
        ("float[B, 1] discrete_actions, float[1] version_number", VERSION_3),
    ],
)
def test_a_graph_that_gives_actions_is_only_sampled(tmp_path, outputs, body):
    path = graph(tmp_path, OBS, outputs, body)
    assert_same_play(path, lambda obs: (obs.reshape(-1, 36) @ WEIGHTS).argmax(axis=1))
    with pytest.raises(ValueError, match="gives actions"):
        evaluate(path, "defect", method="exact")


def test_a_graph_that_draws_is_only_sampled_however_faint_its_noise(tmp_path):
    body = "noise = RandomNormalLike<scale = 1e-7>(scores) y = Add(scores, noise)"
    assert not evaluate(graph(tmp_path, OBS, LOGITS, body), "defect", episodes=10).exact


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        ("float[B, 36] obs", LOGITS, r"'obs' has shape \(None, 36\).*obs_flat=True"),
        ("float[B, 4, 3, 3] obs", LOGITS, r"'obs' has shape.*rules="),
        ("float[8, 3, 3, 4] obs", LOGITS, "'obs' only takes batches of 8"),
        (f"{OBS}, float[B, 2] epsilon", LOGITS, "'epsilon'"),
        (f"{OBS}, float[B, 2] h_in", LOGITS, "'h_in'.*X_out"),
        (f"{OBS}, float[B, 5] action_masks", LOGITS, "'action_masks'.*not 4 wide"),
        (OBS, f"{LOGITS}, float[B, 4] scores", r"which of its outputs \['y', 'scores'\]"),
        (OBS, "float[B, 4] continuous_actions", "'continuous_actions'"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(tmp_path, inputs, outputs, message):
    body = "y = Identity(scores) continuous_actions = Identity(scores)"
    path = graph(tmp_path, inputs, outputs, body)
    with pytest.raises(ValueError, match=rf"model\.onnx cannot play.*{message}"):
        rollout(path, "defect", episodes=2)


def test_the_one_integer_among_unnamed_outputs_is_the_action(tmp_path):
    body = "a = ReduceMax<axes = [1]>(scores) b = ArgMax<axis = 1, keepdims = 0>(scores)"
    path = graph(tmp_path, OBS, "float[B, 1] a, int64[B] b", body)
    assert_same_play(path, lambda obs: (obs.reshape(-1, 36) @ WEIGHTS).argmax(axis=1))


@pytest.mark.parametrize(
    ("old", "new"), [("h0", "hn"), ("h_0", "h_n"), ("state", "next_state"), ("hx", "hx_out")]
)
def test_other_names_for_a_recurrent_state(tmp_path, old, new):
    def agent(obs, memory):
        return (obs.reshape(-1, 36) @ WEIGHTS - memory,) * 2

    body = f"{new} = Sub(scores, {old}) y = Identity({new})"
    path = graph(tmp_path, f"float[B, 4] {old}, {OBS}", f"float[B, 4] {new}, {LOGITS}", body)
    assert_same_play(path, as_policy(agent, memory=np.zeros(4), output="logits"))


class Sequences(torch.nn.Module):
    """An LSTM with the inputs and outputs of torch's own."""

    def __init__(self, batch_first):
        super().__init__()
        self.lstm = torch.nn.LSTM(36, 8, num_layers=2, batch_first=batch_first)
        self.head = torch.nn.Linear(8, 4)

    def forward(self, x, h0, c0):
        out, state = self.lstm(x, (h0, c0))
        return 20 * self.head(out), *state


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("batch_first", [True, False])
def test_an_lstm_exported_with_its_axis_for_time(tmp_path, batch_first):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = Sequences(batch_first).eval()
    names = {"input_names": ["x", "h0", "c0"], "output_names": ["y", "hn", "cn"]}
    free = {name: [0, 1] for name in "xy"} | {name: [1] for name in ("h0", "c0", "hn", "cn")}
    example = torch.zeros(1, 1, 36), torch.zeros(2, 1, 8), torch.zeros(2, 1, 8)
    path = tmp_path / "lstm.onnx"
    torch.onnx.export(module, example, path, dynamic_axes=free, dynamo=False, **names)

    @torch.no_grad()
    def agent(obs, memory):
        x = torch.tensor(obs).unsqueeze(1 if batch_first else 0)
        y, *state = module(x, *(torch.tensor(each).transpose(0, 1) for each in memory))
        return y.reshape(-1, 4), [each.transpose(0, 1).numpy() for each in state]

    twin = as_policy(agent, "pola", "red", "logits", memory=[np.zeros((2, 8), np.float32)] * 2)
    assert_same_play(as_policy(path, "pola", "red"), twin)


def test_a_module_in_low_precision_is_exported_in_float32(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    module = linear().half()
    save_policy(module, "~/half.onnx", rules="default")
    assert module[1].weight.dtype == torch.float16
    assert_same_play("~/half.onnx", module.float())


@pytest.mark.skipif(torch.__version__ < "2.7", reason="is_exporting came with torch 2.7")
def test_an_export_error_does_not_break_off(tmp_path):
    class Refusing(torch.nn.Module):
        def forward(self, obs):
            if torch.compiler.is_exporting():
                raise RuntimeError("two things differ:\n\n  the first,\n  the second\n\nA trace")
            return obs.flatten(1)[:, :4] * 2

    with pytest.raises(ValueError, match=r"two things differ: the first, the second$"):
        export_onnx(Refusing(), tmp_path / "model.onnx", rules="default")


def test_no_branch_names_a_folder_and_the_callers_torch_state_changes_nothing(tmp_path):
    class Switch(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = linear()

        def forward(self, obs):
            x = self.head(obs)
            return torch.cond(obs.sum() > 0, lambda x: x.tanh(), lambda x: x.relu(), (x,))

    module, path = Switch(), tmp_path / "switch.onnx"
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        export_onnx(module, path, rules={"max_steps": 7}, noise=0.1)
    assert as_policy(path).rules == make_rules(max_steps=7, noise=0.1)
    assert b"test_onnx" not in path.read_bytes() and b"site-packages" not in path.read_bytes()


def test_an_image_that_fits_with_channels_first_and_last_is_refused(tmp_path):
    text = "model (float[B, 4, 4, 4] obs_0) => (float[B, 4] y) { y = ReduceMax<axes = [2, 3], "
    path = save(tmp_path, text + "keepdims = 0>(obs_0) }")
    with pytest.raises(ValueError, match="channels first or last"):
        rollout(path, "defect", episodes=1, grid_size=4)
    declared = as_policy(path, make_rules(grid_size=4, obs_layout="chw"))
    assert len(rollout(declared, "defect", episodes=1)) == 1
