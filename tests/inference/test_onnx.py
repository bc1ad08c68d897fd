import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from coin_envs.inference import AgentBatch, ModelRunner, TensorSpec
from coin_envs.inference.onnx_graph import OnnxGraph

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from tests.inference.graphs import LEAKY, NOISY, echoing, save, summing  # noqa: E402


@pytest.fixture
def load(tmp_path):
    return lambda text, **options: ModelRunner.from_onnx(save(tmp_path, text), **options)


def batch(rows, ids=None, **options):
    return AgentBatch(range(len(rows)) if ids is None else ids, [rows], **options)


@pytest.mark.parametrize(
    "text",
    [summing(), summing(batch="1"), summing(reshape="1, 2")],
    ids=["batched", "declared for one agent", "fails on a batch"],
)
def test_memory_over_episodes(load, text, capfd):
    runner = load(text)
    first = runner.decide(batch([[1, 1], [2, 2], [3, 3]], [10, 20, 30]))
    second = runner.decide(batch([[4, 0], [9, 9], [5, 0]], [30, 20, 40], done=[0, 1, 0]))
    assert_array_equal(second.continuous, np.float32([[7, 3], [0, 0], [5, 0]]), strict=True)
    assert_array_equal(second.discrete, np.empty((3, 0), np.int64), strict=True)
    assert runner.num_agents == 3
    runner.reset(40)
    third = runner.decide(batch(np.zeros((4, 2)), [40, 30, 20, 10]))
    assert_array_equal(third.continuous, [[0, 0], [7, 3], [0, 0], [1, 1]])
    assert_array_equal(first.continuous, [[1, 1], [2, 2], [3, 3]])
    runner.reset()
    assert not runner.decide(batch([[0, 0]], [10])).continuous.any()
    assert capfd.readouterr().err == ""


def test_a_graph_for_one_agent_gets_its_own_batch_size_and_layers(load):
    text = """
    one (float[2, 1, 3] h_in, float[1] batch_size, float[1, 3] obs_0)
        => (float[1, 3] continuous_actions, float[2, 1, 3] h_out) {
        step = Mul(obs_0, batch_size)
        h_out = Add(h_in, step)
        continuous_actions = ReduceMean<axes = [0], keepdims = 0>(h_out)
    }"""
    runner, rows = load(text), np.arange(6).reshape(2, 3)
    runner.decide(batch(rows))
    assert_array_equal(runner.decide(batch(rows[::-1], [1, 0])).continuous, 2 * rows[::-1])


def test_returned_inputs_never_change(load):
    runner = load(summing())
    feed = runner.inputs(batch([[1, 2]]))
    kept = copy.deepcopy(feed)
    assert runner.num_agents == 0
    runner.decide(batch([[5, 5]]))
    runner.inputs(batch([[6, 6]]))["recurrent_in"][...] = 99
    assert_equal(feed, kept)
    assert_array_equal(runner.decide(batch([[0, 0]])).continuous, [[5, 5]])


@pytest.mark.parametrize(
    ("sensors", "mask", "message"),
    [
        ([], None, "no sensor for the input 'obs_0'"),
        ([np.ones((2, 2))] * 2, None, "sensor 1, of shape .* goes into no input"),
        ([np.ones((2, 3))], None, r"'obs_0' .* takes \(2,\) .* get \(3,\)"),
        ([[[1, 1], [1, np.nan]]], None, "agent 8: sensor 0 holds NaN or infinity"),
        ([[[1, 1], [-np.inf, 1]]], None, "agent 8: sensor 0 holds NaN or infinity"),
        ([[[1, 1], [1e300, 1]]], None, "agent 8: .* float32 input 'obs_0'"),
        ([[[1, 1], [3e38, 1]]], None, "agent 8: 'continuous_actions' holds NaN or infinity"),
        ([np.ones((2, 2))], [[1], [1]], "action_mask .* no discrete actions"),
    ],
)
def test_bad_input_leaves_memory_as_it_was(load, sensors, mask, message):
    runner, good = load(summing()), batch([[1, 2], [2.0**127, 4]], [7, 8])
    runner.decide(good)
    with pytest.raises(ValueError, match=message):
        runner.decide(AgentBatch([7, 8], sensors, [True, False], mask))
    assert_array_equal(runner.inputs(good)["recurrent_in"][:, 0], good.sensors[0])


@pytest.mark.parametrize("version", [2, None])
def test_log_probabilities_are_sampled_for_each_branch(load, version):
    runner, count = load(echoing(version), branches=(2, 3)), 20_000
    rows = np.tile(np.log([0.2, 0.8, 0.1, 0.6, 0.3]), (count, 1))
    for mask, second in [([1] * 5, [0.1, 0.6, 0.3]), ([1, 1, 1, 0, 1], [0.25, 0, 0.75])]:
        actions = runner.decide(batch(rows, action_mask=[mask] * count)).discrete
        joint = np.bincount(actions @ [3, 1], minlength=6).reshape(2, 3) / count
        assert_allclose(joint, np.outer([0.2, 0.8], second), atol=0.012)
    assert not joint[:, 1].any()


def test_deterministic_takes_the_likeliest_allowed_action_of_one_branch(load):
    runner = load(echoing(2), deterministic=True)
    mask = [[1, 1, 1, 1, 1], [1, 1, 1, 0, 1], [0, 0, 0, 0, 1]]
    decision = runner.decide(batch([[-2, -1.1, -3, -1, -1e30]] * 3, action_mask=mask))
    assert_array_equal(decision.discrete, np.int64([[3], [1], [4]]), strict=True)
    assert_array_equal(decision.continuous, np.empty((3, 0), np.float32), strict=True)


def test_a_branch_with_nothing_allowed_is_an_error_unless_done(load):
    runner = load(echoing(2), branches=(2, 3))
    options = {"ids": [3, 4], "action_mask": [[1, 1, 1, 1, 1], [0, 1, 0, 0, 0]]}
    for call in (runner.inputs, runner.decide):
        with pytest.raises(ValueError, match="agent 4: action_mask allows nothing in branch 1"):
            call(batch(np.zeros((2, 5)), **options))
    assert runner.decide(batch(np.zeros((2, 5)), done=[0, 1], **options)).discrete[1, 0] == 1


def test_the_seed_covers_sampling_and_looking_or_failing_uses_none_of_it(load):
    agents = batch(np.zeros((200, 5)))
    one, same, other = (load(echoing(2), seed=seed) for seed in (1, 1, 2))
    same.inputs(agents)
    with pytest.raises(ValueError, match="holds 4 log-probabilities"):
        same.decide(batch(np.zeros((1, 4))))
    first = one.decide(agents).discrete
    assert_array_equal(same.decide(agents).discrete, first)
    assert (other.decide(agents).discrete != first).any()
    assert (one.decide(agents).discrete != first).any()


def test_epsilon_reaches_the_model_unless_deterministic(load):
    runner, agents = load(NOISY), AgentBatch([0, 1], [])
    shown = runner.inputs(agents)["epsilon"]
    assert shown.all()
    assert_array_equal(runner.decide(agents).continuous, shown)
    assert not load(NOISY, deterministic=True).decide(agents).continuous.any()


@pytest.mark.parametrize("text", [echoing(3, (2, 3)), echoing(kind="int32")])
def test_actions_from_the_graph_are_taken_as_they_are(load, text):
    runner = load(text, branches=(2, 3))
    decision = runner.decide(batch([[1, 0], [0, 2]]))
    assert_array_equal(decision.discrete, np.int64([[1, 0], [0, 2]]), strict=True)
    with pytest.raises(ValueError, match=r"agent 0: .* no action of the branches \(2, 3\)"):
        runner.decide(batch([[2, 0]]))
    with pytest.raises(ValueError, match="has no input 'action_masks'"):
        runner.decide(batch([[1, 0]], action_mask=[[1] * 5]))


def test_a_masked_action_that_a_graph_lets_through_is_drawn_again(tmp_path):
    path, mask = save(tmp_path, LEAKY), np.tile([True, False, True], (200, 1))
    graph, runner = OnnxGraph(path), ModelRunner.from_onnx(path)
    raw = [graph.run({"action_masks": np.float32(mask)}, 200) for _ in range(100)]
    assert any(1 in each["discrete_actions"] for each in raw)
    agents = AgentBatch(range(200), [], action_mask=mask)
    assert set(np.ravel([runner.decide(agents).discrete for _ in range(100)])) == {0, 2}


def test_a_graph_that_ignores_its_mask_is_an_error(load):
    runner = load("""
    deaf (int64[B, 1] obs_0, float[B, 2] action_masks) => (int64[B, 1] discrete_actions) {
        discrete_actions = Identity(obs_0)
    }""")
    with pytest.raises(ValueError, match="agent 1: the model chose an action that"):
        runner.decide(batch([[0], [1]], action_mask=[[1, 0], [1, 0]]))


def test_deterministic_is_refused_where_the_graph_stays_random(load):
    with pytest.raises(ValueError, match="deterministic_discrete_actions"):
        load(LEAKY, deterministic=True)


@pytest.mark.parametrize(
    ("text", "widths"),
    [(summing(), (0, 2)), (echoing(3, (2, 3)), (2, 0)), (echoing(), (1, 0)), (LEAKY, (1, 0))],
)
def test_an_empty_batch_gives_an_empty_decision(load, text, widths):
    decision = load(text).decide(AgentBatch([], []))
    assert (decision.discrete.shape, decision.continuous.shape) == ((0, widths[0]), (0, widths[1]))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (echoing(4), {}, "only 2 and 3"),
        (echoing(2), {"branches": (2, 2)}, "5 discrete actions in all"),
        (echoing(3, (2, 3)), {"branches": (3, 2)}, r"has \(2, 3\)"),
        (summing(), {"branches": 2}, "has no 'discrete_actions'"),
        (echoing().replace("discrete_actions", "action"), {}, "its outputs are action"),
        (echoing().replace("obs_0", "goal"), {}, "unknown input 'goal'"),
        (summing().replace("recurrent_out", "state"), {}, "no output 'recurrent_out'"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_on_loading(load, text, options, message):
    with pytest.raises(ValueError, match=message):
        load(text, **options)


@pytest.mark.parametrize("content", [b"", b"not a model\n", pickle.dumps({"weights": 1})])
def test_a_file_that_is_no_model(tmp_path, content):
    path = tmp_path / "notes.onnx"
    with pytest.raises(FileNotFoundError, match=r"notes\.onnx"):
        ModelRunner.from_onnx(path)
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"notes\.onnx is no usable ONNX model"):
        ModelRunner.from_onnx(path)


def test_constants_may_be_weights_as_in_real_exports(load):
    runner = load("""
    stored (float[B, 2] obs_0) => (
        float[B, 2] discrete_actions, float[1] version_number, float[2] discrete_action_output_shape
    ) <float[1] version_number = {3}, float[2] discrete_action_output_shape = {2, 3}> {
        discrete_actions = Identity(obs_0)
    }""")
    assert_array_equal(runner.decide(batch([[1, 2]])).discrete, [[1, 2]])
    with pytest.raises(ValueError, match=r"branches \(2, 3\)"):
        runner.decide(batch([[2, 2]]))


def test_a_pickled_runner_has_its_own_memory_and_needs_no_files(tmp_path):
    path = save(tmp_path, summing())
    runner = ModelRunner.from_onnx(path)
    runner.decide(batch([[1, 2]]))
    path.unlink()
    for each in (pickle.loads(pickle.dumps(runner)), copy.deepcopy(runner), runner):
        assert_array_equal(each.decide(batch([[1, 1]])).continuous, [[2, 3]])


def test_a_graph_carries_its_specs_metadata_and_external_weights(tmp_path):
    text = "shift (float[B, 2] x, float[2] w) => (float[B, 2] y) { y = Add(x, w) }"
    path = save(tmp_path, text, note="kept")
    model = onnx.load(path)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1, 2]), "w"))
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    stored = pickle.dumps(OnnxGraph(path))
    (tmp_path / "weights").unlink()
    graph = pickle.loads(stored)
    assert graph.inputs == {"x": TensorSpec("x", (None, 2))}
    assert graph.outputs == {"y": TensorSpec("y", (None, 2))}
    assert graph.metadata == {"note": "kept"}
    assert_equal(graph.run({"x": np.ones((2, 2), np.float32)}, 2), {"y": [[2, 3], [2, 3]]})
    with pytest.raises(ValueError, match=r"shift\.onnx failed on its inputs"):
        graph.run({"x": np.ones((2, 3), np.float32)}, 2)
