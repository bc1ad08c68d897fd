import errno
import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from coin_envs import make_rules, rollout
from coin_envs.datasets import EpisodeDataset, record, write
from coin_envs.policies import TablePolicy
from tests.datasets.parts import Mover, assert_holds, contents, interrupt

OPTIONS = {"episodes": 45, "shard_size": 10, "seed": 1}
IN_FOURTH_SHARD = 70

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def stop(folder, blue="random", **options):
    with pytest.raises(KeyboardInterrupt):
        record(folder, Mover(at=IN_FOURTH_SHARD, event=interrupt), blue, **OPTIONS | options)


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("shard-*.npy")}


def assert_resumes(folder, kept, **options):
    with pytest.raises(ValueError, match="unfinished"):
        EpisodeDataset(folder)
    for path in folder.glob("shard-*.npy"):
        os.utime(path, ns=(0, 0))
    data = record(folder, Mover(), "random", **OPTIONS, **options)
    data.verify()
    assert_holds(data, rollout(Mover(), "random", episodes=45, seed=1))
    untouched = [name for name, time in sorted(stamps(folder).items()) if time == 0]
    assert [int(name[6:11]) for name in untouched[::3]] == kept
    assert len(contents(folder)) == 5 * 3 + 1


@pytest.mark.parametrize("overwrite", [False, True])
def test_the_same_call_resumes(tmp_path, overwrite):
    stop(tmp_path, overwrite=overwrite)
    assert_resumes(tmp_path, [0, 1, 2], overwrite=overwrite)


def test_resumes_on_an_executor(tmp_path):
    stop(tmp_path)
    with ThreadPoolExecutor(2) as pool:
        assert_resumes(tmp_path, [0, 1, 2], executor=pool)


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_killed(tmp_path):
    doomed = Mover(at=IN_FOURTH_SHARD, event=lambda: os.kill(os.getpid(), signal.SIGKILL))
    child = multiprocessing.get_context("fork").Process(
        target=record, args=(tmp_path, doomed, "random"), kwargs=OPTIONS
    )
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert list(tmp_path.glob("*.part"))
    assert_resumes(tmp_path, [0, 1, 2])


@posix
def test_out_of_room(tmp_path):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    policy = Mover(at=50, event=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, limits[1])))
    try:
        with pytest.raises(OSError, match="repeat the call") as caught:
            record(tmp_path, policy, "random", **OPTIONS)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(tmp_path))
    assert not list(tmp_path.glob("*.part"))
    assert_resumes(tmp_path, [0, 1])


def test_a_torn_journal_loses_one_shard(tmp_path):
    stop(tmp_path)
    journal = tmp_path / "unfinished.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])
    assert_resumes(tmp_path, [0, 1])


def test_a_blank_line_in_the_journal_loses_nothing(tmp_path):
    stop(tmp_path)
    with open(tmp_path / "unfinished.jsonl", "ab") as journal:
        journal.write(b"\r\n\n")
    assert_resumes(tmp_path, [0, 1, 2])


def test_damaged_shards_are_recorded_again(tmp_path):
    stop(tmp_path)
    (tmp_path / "shard-00000.steps.npy").unlink()
    np.load(tmp_path / "shard-00002.action_prob.npy", mmap_mode="r+")[-1] = 0
    assert_resumes(tmp_path, [1])


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"seed": 2}, "seed=1, and this call has 2"),
        ({"episodes": 46}, "episodes=45"),
        ({"shard_size": 5}, "shard_size=10"),
        ({"rules": "asymmetric"}, "payoffs="),
        ({"rules": make_rules(noise=0.1)}, "noise=0.0, and this call has 0.1"),
        ({"blue": "defect"}, "blue='random', and this call has 'defect'"),
        ({"red": Mover((0.1, 0.2, 0.3, 0.4))}, "episode 0 plays differently"),
        ({"red": Mover((0.4001, 0.2999, 0.2, 0.1))}, "plays differently"),
    ],
)
def test_another_recording_is_never_mixed_in(tmp_path, change, why):
    stop(tmp_path)
    before, call = contents(tmp_path), {"red": Mover(), "blue": "random", **OPTIONS, **change}
    with pytest.raises(ValueError, match=why):
        record(tmp_path, **call)
    assert contents(tmp_path) == before
    data = record(tmp_path, **call, overwrite=True)
    del call["shard_size"]
    assert_holds(data, rollout(**call))


def test_tables_are_compared_beyond_what_is_replayed(tmp_path):
    class Uniform(Mover):
        memory_states = 1

    table, other = (
        TablePolicy.from_policy(Uniform((0.25 + d, 0.25 - d, 0.25, 0.25)), rules="default")
        for d in (0, 1e-7)
    )
    stop(tmp_path, table)
    with pytest.raises(ValueError, match="blue_table="):
        record(tmp_path, Mover(), other, **OPTIONS)
    assert len(record(tmp_path, Mover(), table, **OPTIONS)) == 45


def test_a_network_resumes_until_its_weights_change(tmp_path):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    net, other = (torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(36, 4)) for _ in "ab")
    stop(tmp_path, net)
    with pytest.raises(ValueError, match="a policy has changed"):
        record(tmp_path, Mover(), other, **OPTIONS)
    assert len(record(tmp_path, Mover(), net, **OPTIONS)) == 45


def test_write_spares_an_unfinished_recording(tmp_path):
    stop(tmp_path)
    with pytest.raises(ValueError, match="unfinished recording"):
        write(tmp_path, rollout("random", "random", episodes=1))
    assert_resumes(tmp_path, [0, 1, 2])
