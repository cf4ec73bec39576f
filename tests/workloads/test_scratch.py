import os
import tempfile
from pathlib import Path

import pytest

from ptilab.model import Profile
from ptilab.workloads import scratch


@pytest.fixture
def on_disk():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:  # /tmp is often memory
        yield Path(folder)


@pytest.fixture
def in_memory():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def test_a_disk_gets_a_file_without_holes(on_disk):
    path = scratch.create(on_disk, Profile.QUICK)
    assert list(on_disk.iterdir()) == [path]
    assert path.stat().st_blocks * 512 >= path.stat().st_size == 128 * 2**20


def test_memory_gets_none(in_memory):
    assert scratch.why_unfit(in_memory) == "is in memory (tmpfs)"
    assert (scratch.create(in_memory, Profile.QUICK), list(in_memory.iterdir())) == (None, [])


def test_trying_finds_memory_behind_any_other_name(in_memory, monkeypatch):
    monkeypatch.setattr(scratch, "_file_system", lambda folder: "overlayfs")
    # tmpfs accepts O_DIRECT from Linux 6.6.
    assert scratch.why_unfit(in_memory) in (
        "accepts direct reads, but serves them from memory",
        "allows no direct I/O",
    )


@pytest.mark.parametrize(("version", "fit"), [("2.2.7-pve1", False), ("2.3.0-1", True)])
def test_zfs_is_judged_by_its_version(on_disk, tmp_path, monkeypatch, version, fit):
    monkeypatch.setattr(scratch, "_file_system", lambda folder: "zfs")
    (tmp_path / "module/zfs").mkdir(parents=True)
    (tmp_path / "module/zfs/version").write_text(version)
    assert (scratch.why_unfit(on_disk, tmp_path) == "") is fit


@pytest.mark.parametrize(
    ("name", "why"), [("zram0", "in memory (zram0)"), ("loop3", "loop device")]
)
def test_a_disk_that_is_made_of_memory_is_none(on_disk, tmp_path, name, why):
    number = on_disk.stat().st_dev
    (tmp_path / name / "loop").mkdir(parents=True)
    (tmp_path / name / "loop/dio").write_text("0\n")
    (tmp_path / "dev/block").mkdir(parents=True)
    (tmp_path / f"dev/block/{os.major(number)}:{os.minor(number)}").symlink_to(tmp_path / name)
    assert why in scratch.why_unfit(on_disk, tmp_path)
