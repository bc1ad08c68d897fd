"""A person at a real pseudo-terminal."""

import re
import sys

import pytest
from PIL import Image

pexpect = pytest.importorskip("pexpect")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_human_plays_with_the_arrow_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    line = ["-m", "coin_envs", "play", "grim", "human", "--gif", str(tmp_path / "a.gif")]
    child = pexpect.spawn(sys.executable, line, encoding="utf-8", timeout=120)

    def press(keys):
        child.waitnoecho()  # it is waiting for a key
        child.send(keys)

    child.expect("You are B")
    for keys, step, move in (("\x1b[A", 1, "up"), ("x \x1b[Dd", 3, "right")):
        press(keys)
        child.expect(f"step {step} of 20")
        child.expect("You are B")
        assert re.search(rf"blue: human +score +-?\d+ +{move}", child.before)
    press("q")
    child.expect(pexpect.EOF)
    assert child.wait() == 0
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 4
