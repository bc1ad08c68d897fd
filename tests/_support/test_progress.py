import os
import sys
import threading

import pytest

from coin_envs._support.progress import progress_bar


def test_quick_work_shows_no_bar_and_starts_no_thread(capsys):
    before = set(threading.enumerate())
    with progress_bar("steps", 3) as advance:
        advance(3)
        assert set(threading.enumerate()) <= before
    assert capsys.readouterr() == ("", "")


def test_work_goes_on_when_nobody_reads_standard_error(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    broken = open(writer, "w")  # noqa: SIM115
    monkeypatch.setattr(sys, "stderr", broken)
    for _ in range(2):
        with progress_bar("steps", 3, delay=0) as advance:
            advance(3)
    with pytest.raises(BrokenPipeError):  # so the bar did try to write
        broken.close()
