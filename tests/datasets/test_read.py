import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from coin_envs import make_rules, rollout
from coin_envs.datasets import EpisodeDataset, build_splits, record, write
from tests.datasets.parts import FIELDS, assert_holds, edit_manifest

PAIR = ("tit_for_tat", "random")
SAMPLE = Path(__file__).parents[1] / "data" / "dataset_v1"


@pytest.fixture(scope="module")
def episodes():
    return rollout(*PAIR, episodes=25)


@pytest.fixture
def data(tmp_path):
    return record(tmp_path / "data", *PAIR, episodes=25, shard_size=10)


@pytest.mark.parametrize(
    "index",
    [
        0,
        -1,
        np.uint8(10),
        slice(None, None, -4),
        [24, 3, -25, 3, 11],
        range(8, 12),
        np.array([9, 20], np.uint64),
        np.arange(25) % 3 == 0,
        [],
    ],
)
def test_indexes_as_numpy_does(data, episodes, index):
    item = data[index]
    np.testing.assert_array_equal(item["episode"], np.arange(25)[index], strict=True)
    for name in FIELDS:
        np.testing.assert_array_equal(item[name], getattr(episodes, name)[index], strict=True)


@pytest.mark.parametrize("index", [25, -26, [0, 25], np.array([2**64 - 1]), [True, False]])
def test_out_of_range(data, index):
    with pytest.raises(IndexError, match="25"):
        data[index]


@pytest.mark.parametrize("index", ["obs", 1.0, True, None, (1, 2), [[1]], [0.5]])
def test_no_index(data, index):
    with pytest.raises(TypeError, match="an index is"):
        data[index]


def test_items_are_the_callers_own(data, episodes):
    for item in data:
        for name in FIELDS:
            item[name][:] = 0
    assert_holds(data, episodes)


def test_returns(tmp_path):
    data = record(tmp_path, *PAIR, episodes=30_000, rules="asymmetric", shard_size=20_000)
    np.testing.assert_array_equal(data.returns(), data[:]["rewards"].sum(axis=1))


def test_a_huge_read_is_refused(tmp_path):
    data = record(tmp_path, "random", "random", episodes=1, rules=make_rules(grid_size=64))
    with pytest.raises(ValueError, match="limit is 32 GiB"):
        data[[0] * 100_000]


def test_pickles_by_path(data, episodes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened = EpisodeDataset("data")
    opened[:]
    saved = pickle.dumps(opened)
    monkeypatch.chdir(data.path)
    assert len(saved) < 2000
    assert_holds(pickle.loads(saved), episodes)


def test_a_replaced_dataset_is_not_mixed_in(data):
    saved = pickle.dumps(data)
    record(data.path, *PAIR, episodes=25, shard_size=10, seed=1, overwrite=True)
    with pytest.raises(ValueError, match=r"shard-00000\.boards\.npy has changed"):
        data[0]
    with pytest.raises(ValueError, match=r"manifest\.json has changed"):
        pickle.loads(saved)


@pytest.mark.parametrize("context", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_data_loader(data, episodes, context):
    torch = pytest.importorskip("torch")
    assert data[torch.tensor([3, 1])]["episode"].tolist() == [3, 1]
    loader = torch.utils.data.DataLoader(
        data, batch_size=8, shuffle=True, num_workers=1, multiprocessing_context=context
    )
    batches = list(loader)
    order = torch.cat([batch["episode"] for batch in batches]).numpy()
    assert sorted(order) == list(range(25))
    for name in FIELDS:
        loaded = torch.cat([batch[name] for batch in batches]).numpy()
        np.testing.assert_array_equal(loaded, getattr(episodes, name)[order], strict=True)


def test_a_subclass_makes_its_own_items_in_a_loader(data):
    class Numbered(EpisodeDataset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)["episode"].item()

    torch = pytest.importorskip("torch")
    assert next(iter(torch.utils.data.DataLoader(Numbered(data.path), 3))).tolist() == [0, 2, 4]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_many_shards_need_few_descriptors(tmp_path):
    """There are 750 files, and room for 200 descriptors."""
    torch, resource = pytest.importorskip("torch"), pytest.importorskip("resource")
    options = {"episodes": 250, "rules": make_rules(max_steps=1)}
    data, expected = record(tmp_path, *PAIR, shard_size=1, **options), rollout(*PAIR, **options)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 200, limits[1]))
    try:
        assert_holds(data, expected)
        train = build_splits(data, "100")[0]
        loader = torch.utils.data.DataLoader(
            train, batch_size=125, num_workers=2, multiprocessing_context="fork"
        )
        obs = torch.cat([batch["obs"] for batch in loader])
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert (obs.numpy() == expected.obs[train.indices]).all()


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: os.truncate(path, 0),
        lambda path: os.truncate(path, 50),
        lambda path: os.truncate(path, path.stat().st_size - 1),
        lambda path: path.write_bytes(path.read_bytes() + b"\0"),
        lambda path: path.write_bytes(path.read_bytes().replace(b"}", b"(", 1)),
        lambda path: np.save(path, np.load(path).view(np.int16)),
        lambda path: np.save(path, np.asfortranarray(np.load(path))),
        lambda path: np.save(path, np.load(path).astype(object)),
        lambda path: path.write_bytes(pickle.dumps(np.load(path))),
    ],
)
def test_a_broken_shard_is_named(data, damage):
    damage(data.path / "shard-00001.steps.npy")
    for call in (lambda: EpisodeDataset(data.path), data.verify, lambda: data[12]):
        with pytest.raises(ValueError, match=r"shard-00001\.steps\.npy"):
            call()


def test_a_shard_that_is_cut_while_mapped_is_named(data):
    data[:]
    os.truncate(data.path / "shard-00002.boards.npy", 0)
    with pytest.raises(ValueError, match=r"shard-00002\.boards\.npy is cut"):
        data[24]


@pytest.mark.parametrize(
    ("field", "at", "value"),
    [
        ("boards", (2, 20, 0), 9),
        ("boards", (2, 0, 0), 0xFFFF),
        ("boards", (2, 0, 1), 0xFFFF),
        ("boards", (2, 5, 2), 0xFFFE),
        ("boards", (2, 5, 3), 9),
        ("steps", (2, 19), 4 << 4),
        ("steps", (2, 0), 4 << 7),
        ("steps", (2, 0), 1 << 10),
    ],
)
def test_values_outside_the_game_reach_no_kernel(data, field, at, value):
    np.load(data.path / f"shard-00001.{field}.npy", mmap_mode="r+")[at] = value
    damaged = EpisodeDataset(data.path)
    windows = build_splits(damaged, "1", seq_length=7)[0]
    for items in (damaged, windows):
        with pytest.raises(ValueError, match=rf"shard-00001\.{field}\.npy is damaged: episode 12"):
            items[:]
    assert damaged[11]["episode"] == 11


def test_verify_sees_one_changed_number(data):
    data.verify()
    np.load(data.path / "shard-00002.action_prob.npy", mmap_mode="r+")[4, 19, 1] = 0.26
    with pytest.raises(ValueError, match=r"shard-00002\.action_prob\.npy has changed"):
        EpisodeDataset(data.path).verify()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(version=4), "has format 4.*upgrade"),
        (lambda m: m.update(version="1"), "version must be an integer"),
        (lambda m: m.update(format="other"), "its format is not"),
        (lambda m: m.update(episodes=26), "add up to 26"),
        (lambda m: m.update(seed=1), "were changed"),
        (lambda m: m.update(shards=None), "damaged"),
        (lambda m: m.update(policies=5), "damaged"),
        (lambda m: m.pop("rules"), "lacks 'rules'"),
        (lambda m: m["rules"].update(grid_size=4), "were changed"),
        (lambda m: m["rules"].update(max_steps=10), "were changed"),
        (lambda m: m["shards"].pop(), "add up"),
        (lambda m: m["shards"].reverse(), "shard 0 must have the files"),
        (lambda m: m["shards"][0]["sha256"].update({"../x.npy": "0"}), "must have the files"),
    ],
)
def test_a_changed_manifest_is_named(data, change, message):
    edit_manifest(data.path, change)
    with pytest.raises(ValueError, match=rf"manifest\.json.*{message}"):
        EpisodeDataset(data.path)


def test_a_manifest_may_gain_notes(data, episodes):
    edit_manifest(data.path, lambda entries: entries.update(note="for the paper"))
    assert_holds(EpisodeDataset(data.path), episodes)


def test_no_dataset(data, tmp_path):
    with pytest.raises(FileNotFoundError, match="nothing"):
        EpisodeDataset(tmp_path / "nothing")
    with pytest.raises(ValueError, match=r"manifest\.json is missing"):
        EpisodeDataset(tmp_path)
    with pytest.raises(ValueError, match="expected a dataset's folder"):
        EpisodeDataset(data.path / "manifest.json")
    os.truncate(data.path / "manifest.json", 100)
    with pytest.raises(ValueError, match=r"manifest\.json is damaged"):
        EpisodeDataset(data.path)


def test_format_1_opens_for_good(tmp_path):
    data = EpisodeDataset(shutil.copytree(SAMPLE, tmp_path / "moved"))
    data.verify()
    assert (len(data), data.policies, data.seed) == (5, PAIR, 7)
    rules = make_rules("asymmetric", max_steps=8)
    assert_holds(data, rollout(*PAIR, episodes=5, rules=rules, seed=7))


def test_the_files_are_as_the_manual_says(data, episodes):
    boards, steps = (np.load(data.path / f"shard-00000.{f}.npy") for f in ("boards", "steps"))
    assert (
        (boards[..., None, :] == np.arange(9)[:, None]).ravel() == episodes.obs[:10, :, 0].ravel()
    ).all()
    for player in (0, 1):
        assert ((steps >> 2 * player & 1) == episodes.took_own[:10, :, player]).all()
        assert ((steps >> 2 * player + 1 & 1) == episodes.took_other[:10, :, player]).all()
        assert ((steps >> 4 + 3 * player & 7) == episodes.actions[:10, :, player]).all()


def test_parquet(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    episodes = rollout(*PAIR, episodes=1000, rules="loqa")
    data, path = write(tmp_path / "data", episodes, shard_size=300), tmp_path / "out.parquet"
    path.write_text("mine")
    with pytest.raises(ValueError, match="overwrite=True"):
        data.to_parquet(path)
    assert path.read_text() == "mine"

    data.to_parquet(path, overwrite=True)
    table = parquet.read_table(path)
    about = json.loads(table.schema.metadata[b"coin_envs"])
    assert parquet.ParquetFile(path).num_row_groups > 1
    assert (about["version"], make_rules(**about["rules"])) == (1, episodes.rules)
    assert table["episode"].to_pylist() == list(range(1000))
    for name in FIELDS:
        column = np.stack(table[name].to_numpy()).reshape(-1, *about["shapes"][name])
        np.testing.assert_array_equal(column, getattr(episodes, name), strict=True)


def test_a_failed_export_leaves_no_file(tmp_path):
    pytest.importorskip("pyarrow")
    record(tmp_path / "data", "random", "random", episodes=30, rules=make_rules(grid_size=64))
    np.load(tmp_path / "data" / "shard-00000.steps.npy", mmap_mode="r+")[-1] = 0xFFFF
    with pytest.raises(ValueError, match="episode 29"):
        EpisodeDataset(tmp_path / "data").to_parquet(tmp_path / "out.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
