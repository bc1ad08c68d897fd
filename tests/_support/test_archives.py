"""A damaged or oversized `.npz` gets a `ValueError` that names the file."""

import io
import struct
import zipfile

import numpy as np
import pytest

from coin_envs._support.archives import load_archive, save_archive
from tests.games import assert_same

SAVED = {"values": np.arange(12).reshape(3, 4), "side": 3}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "saved.npz"
    save_archive(path, "policy", 1, {"side": 3}, {"values": SAVED["values"]})
    return path


def load(path):
    return load_archive(path, "policy", 1, SAVED)


def replace_member(path, name, data):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for each, content in (members | {name: data}).items():
            archive.writestr(each, content)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def declared(descr, shape):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


def test_any_changed_byte_or_cut_is_refused_or_harmless(path):
    raw, refused = path.read_bytes(), 0
    changed = (
        raw[:at] + bytes([raw[at] ^ bits]) + raw[at + 1 :]
        for at in range(len(raw))
        for bits in (1, 4, 128)
    )
    with path.open("r+b", buffering=0) as file:
        for damaged in (*changed, *(raw[:at] for at in range(0, len(raw), 7))):
            file.seek(0)
            file.truncate(file.write(damaged))
            try:
                assert_same(load(path), SAVED)
            except ValueError as error:
                assert "saved.npz" in str(error)
                refused += 1
    assert refused > len(raw)


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("values.npy", lambda: declared("<f8", (2**40,)), "does not hold"),
        ("values.npy", lambda: declared("<U0", (2**40,)), "does not hold"),
        ("values.npy", lambda: npy(np.arange(3)) + b"more", "does not hold"),
        ("values.npy", lambda: declared("|O", (1,)) + bytes(8), "allow_pickle"),
        ("values.npy", lambda: b"plain text", "magic"),
        ("header.npy", lambda: npy(np.array("[" * 100_000)), "recursion"),
        ("header.npy", lambda: npy(np.array(" " * 2**20)), "its header takes"),
        ("header.npy", lambda: npy('{"format": "coin_envs.policy", "version": NaN}'), "version"),
    ],
)
def test_a_bad_member_is_refused(path, name, data, reason):
    replace_member(path, name, data())
    with pytest.raises(ValueError, match=rf"saved\.npz.*{reason}"):
        load(path)


def test_what_would_unpack_too_large_is_neither_read_nor_written(path):
    raw = bytearray(path.read_bytes())
    struct.pack_into("<I", raw, raw.rindex(b"PK\1\2") + 24, 2**31)  # the unpacked size
    path.write_bytes(raw)
    with pytest.raises(ValueError, match=r"saved\.npz.*the limit is"):
        load(path)
    with pytest.raises(ValueError, match=r"saved\.npz.*the limit is"):
        save_archive(path, "policy", 1, {}, {"values": np.broadcast_to(0.0, 2**28)})
    assert path.read_bytes() == raw
