import resource
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest

import keras_st as kst
from keras_st.files import atomic_write
from tests.tasks.stored.test_stored import HERE as STORED


def write(path, text):
    with atomic_write(path) as draft:
        draft.write_text(text)


def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path):
    write(path := tmp_path / "model.kst", "old")
    path.chmod(0o600)
    (link := tmp_path / "latest.kst").symlink_to(path)
    write(link, "new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode), link.is_symlink()) == ("new", 0o600, True)


def test_a_killed_writers_draft_goes_and_a_live_ones_stays(tmp_path):
    code = f"""
import os
from keras_st.files import atomic_write
with atomic_write({str(tmp_path / "killed")!r}) as draft:
    draft.write_text("half")
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert len(list(tmp_path.iterdir())) == 1
    with atomic_write(tmp_path / "slow") as draft:
        draft.write_text("whole")
        write(tmp_path / "quick", "too")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"slow": "whole", "quick": "too"}


@contextmanager
def disk_of(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(("name", "action"), [("lightgbm", "save"), ("stid", "save"), ("stid", "export")])
def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, name, action):
    predictor = kst.load(STORED / f"format-2/{name}.kst")
    with pytest.raises(kst.InputError, match=r"Cannot write .*too large"), disk_of(2_000):
        getattr(predictor, action)(tmp_path / "full")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
