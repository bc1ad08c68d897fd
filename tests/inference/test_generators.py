import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

from coin_envs.inference import AgentBatch, TensorGenerator, TensorSpec


def sensors(count, *shapes):
    rng = np.random.default_rng(0)
    return [rng.random((count, *shape), np.float32) + 1 for shape in shapes]


def test_it_works_without_torch_or_onnx():
    code = """
import sys
sys.modules.update(torch=None, onnx=None, onnxruntime=None)
from coin_envs.inference import AgentBatch
from coin_envs.inference import ModelRunner
from coin_envs.inference import TensorGenerator
print(TensorGenerator([("batch_size", (), "int32")]).inputs(AgentBatch([4, 2], []))["batch_size"])
for load in ModelRunner.from_onnx, ModelRunner.from_torch:
    try:
        load("model")
    except ImportError as error:
        print(str(error).split()[-1])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["2", "coin-envs[onnx]", "coin-envs[torch]"]


def test_vectors_go_side_by_side_and_images_count_by_themselves():
    a, first, b, table, second, c = sensors(3, (2,), (4, 5, 3), (3,), (2, 7), (6, 2, 1), ())
    generator = TensorGenerator(
        [
            ("vector_observation", (None, 6)),
            ("visual_observation_0", (-1, 3, 4, 5)),
            ("visual_observation_1", ("batch", 1, 6, 2)),
            TensorSpec("obs_3", (None, 2, 7), "float64"),
        ]
    )
    feed = generator.inputs(AgentBatch([7, 1, 4], [a, first, b, table, second, c]))
    assert_array_equal(feed["vector_observation"], np.column_stack([a, b, c]), strict=True)
    assert_array_equal(feed["visual_observation_0"], np.einsum("bhwc->bchw", first), strict=True)
    assert_array_equal(feed["visual_observation_1"], np.einsum("bhwc->bchw", second))
    assert_array_equal(feed["obs_3"], table.astype(np.float64), strict=True)
    assert all(array.flags.c_contiguous for array in feed.values())


@pytest.mark.parametrize("name", ["obs_0", "visual_observation_0"])
def test_channels_last_on_request(name):
    agents = AgentBatch([0, 1], sensors(2, (4, 5, 3)))
    spec = [(name, (None, 4, 5, 3))]
    assert_equal(TensorGenerator(spec, channels_last=True).inputs(agents)[name], agents.sensors[0])
    with pytest.raises(ValueError, match=f"{name}.*channels_last=True"):
        TensorGenerator(spec).inputs(agents)


def test_a_shape_without_its_batch_axis_says_so():
    with pytest.raises(ValueError, match="starts with the batch axis"):
        TensorGenerator([("obs_0", (4,))]).inputs(AgentBatch([0], sensors(1, (4,))))


def test_masks_are_ones_where_allowed():
    generator = TensorGenerator([("action_masks", (None, 5))], branches=(2, 3))
    mask = [[1, 0, 0, 1, 1], [0, 1, 1, 0, 0]]
    made = generator.inputs(AgentBatch([0, 1], [], action_mask=mask))["action_masks"]
    assert_array_equal(made, np.float32(mask), strict=True)
    assert_array_equal(generator.inputs(AgentBatch([0], []))["action_masks"], [[1] * 5])


def test_batch_size_and_sequence_length():
    generator = TensorGenerator([("batch_size", (1,), "int32"), ("sequence_length", (), "int64")])
    feed = generator.inputs(AgentBatch([5, 6, 7], []))
    assert_array_equal(feed["batch_size"], np.int32([3]), strict=True)
    assert_array_equal(feed["sequence_length"], np.array(1, np.int64), strict=True)


def test_epsilon_is_seeded_standard_normal_and_moves_on_with_each_step():
    agents = AgentBatch(range(5000), [])
    one, same, other = (TensorGenerator([("epsilon", (None, 4))], seed=s) for s in (3, 3, 4))
    draws = one.inputs(agents)["epsilon"]
    assert abs(draws.mean()) < 0.03
    assert (np.abs(draws) < 1).mean() == pytest.approx(0.6827, abs=0.015)
    assert_array_equal(one.inputs(agents)["epsilon"], draws)
    assert_array_equal(same.inputs(agents)["epsilon"], draws)
    assert (other.inputs(agents)["epsilon"] != draws).mean() > 0.99
    one.update(agents, {})
    assert (one.inputs(agents)["epsilon"] != draws).mean() > 0.99


def test_output_buffers_are_resized_and_zeroed():
    generator = TensorGenerator([], outputs=[("value", (1, 3)), ("h_out", (2, None, 4), "float64")])
    for count in (5, 2, 0):
        made = generator.outputs(AgentBatch(range(count), []))
        assert_array_equal(made["value"], np.zeros((count, 3), np.float32), strict=True)
        assert_array_equal(made["h_out"], np.zeros((2, count, 4)), strict=True)
        made["value"] += 1


def test_a_done_agent_gets_zeros_whatever_it_holds():
    vector, image = sensors(2, (2,), (2, 2, 1))
    vector[1], image[1] = np.nan, np.inf
    generator = TensorGenerator(
        [("obs_0", (None, 2)), ("obs_1", (None, 1, 2, 2)), ("action_masks", (None, 4))],
        branches=(2, 2),
    )
    mask = [[1, 0, 1, 0], [0, 1, 0, 0]]
    feed = generator.inputs(AgentBatch([0, 1], [vector, image], [False, True], mask))
    assert_array_equal(feed["obs_0"], [vector[0], [0, 0]])
    assert feed["obs_1"][0].all() and not feed["obs_1"][1].any()
    assert_array_equal(feed["action_masks"], [[1, 0, 1, 0], [0, 1, 1, 1]])
    assert np.isnan(vector[1]).all()


@pytest.mark.parametrize("given", [[], [[]], [np.empty((0, 2))]])
def test_an_empty_batch_keeps_the_declared_shapes(given):
    shapes = {"obs_0": (2,), "action_masks": (3,), "recurrent_in": (1, 4), "prev_action": (1,)}
    generator = TensorGenerator([(name, (None, *row)) for name, row in shapes.items()])
    feed = generator.inputs(AgentBatch([], given, [], []))
    assert {n: a.shape for n, a in feed.items()} == {n: (0, *row) for n, row in shapes.items()}


def test_own_generators_and_other_names():
    generator = TensorGenerator(
        [("x", (None, 2)), ("twice", (None, 2)), ("heat", (1,)), ("sequence_length", ())],
        generators={
            "x": "obs_0",
            "twice": lambda spec, agents: 2 * agents.sensors[1],
            "heat": lambda spec, agents: [0.5],
            "sequence_length": lambda spec, agents: 9,
        },
    )
    given = [[[1, 2], [3, 4]], [[5, 6], [np.nan, 8]]]
    feed = generator.inputs(AgentBatch([8, 9], given, [False, True]))
    want = {"x": [[1, 2], [0, 0]], "twice": [[10, 12], [0, 0]], "heat": [0.5], "sequence_length": 9}
    assert_equal(feed, want)
    with pytest.raises(ValueError, match="agent 9: sensor 1 holds NaN"):
        generator.inputs(AgentBatch([8, 9], given))
    with pytest.raises(ValueError, match=r"'twice' gave shape \(1, 3\)"):
        generator.inputs(AgentBatch([8], [[[1, 2]], [[1, 2, 3]]]))


def test_an_integer_input_refuses_what_it_cannot_hold():
    generator = TensorGenerator([("obs_0", (None, 1), "uint8")])
    assert generator.inputs(AgentBatch([3], [[[255.0]]]))["obs_0"] == 255
    for value in (256, -1, 0.5, np.nan):
        with pytest.raises(ValueError, match=r"agent 3: sensor 0 .* uint8"):
            generator.inputs(AgentBatch([3], [[[value]]]))


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([("action_mask", (None, 2))], {}, "'action_mask'; did you mean 'action_masks'"),
        ([("goal", (None, 2))], {}, "unknown input 'goal'.*generators="),
        ([("obs_0", None)], {"generators": {"obs0": "obs_0"}}, "did you mean 'obs_0'"),
        ([("obs_0", None), ("obs_0", None)], {}, "'obs_0' is listed twice"),
        ([("recurrent_in", (None, None))], {}, "'recurrent_in' needs a shape"),
        ([("epsilon", None)], {}, "'epsilon' needs a shape"),
        ([("action_masks", (None, 5))], {"branches": (2, 2)}, "5 columns of 'action_masks'"),
        ([], {"branches": (2, 0)}, "size of a branch"),
        ([], {"seed": -1}, "seed"),
    ],
)
def test_bad_declarations(inputs, options, message):
    with pytest.raises(ValueError, match=message):
        TensorGenerator(inputs, **options)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([4, 7, 4], []), ValueError, "agent 4 is in the batch twice"),
        (([0.5], []), TypeError, "ids must be integers"),
        ((3, []), ValueError, r"ids must have shape \(B,\)"),
        ((np.uint64([2**63]), []), ValueError, "fit in int64"),
        (([0, 1], np.ones((2, 2))), TypeError, r"\[array\]"),
        (([0, 1], [np.ones((3, 2))]), ValueError, "sensor 0 needs a row for each of 2"),
        (([0, 1], [[[1], [1, 2]]]), ValueError, "sensor 0 must have the same shape"),
        (([0], [[["a"]]]), TypeError, "sensor 0 must hold real numbers"),
        (([0], [], [[True]]), ValueError, "done must have shape"),
        (([0], [], None, [True]), ValueError, "action_mask must have shape"),
        (([0], [], None, [[0, -np.inf]]), ValueError, "action_mask must hold booleans"),
    ],
)
def test_bad_batches(arguments, error, message):
    with pytest.raises(error, match=message):
        AgentBatch(*arguments)


@pytest.mark.parametrize("shape", [None, (None, 3, 3, 3), (None, None, None, 3)])
def test_a_layout_that_the_shape_leaves_open_is_not_guessed(shape):
    agents = AgentBatch([0], sensors(1, (3, 3, 3)))
    with pytest.raises(ValueError, match="channels_last=True"):
        TensorGenerator([("obs_0", shape)]).inputs(agents)
    feed = TensorGenerator([("obs_0", shape)], channels_last=False).inputs(agents)
    assert_equal(feed["obs_0"], agents.sensors[0].transpose(0, 3, 1, 2))
