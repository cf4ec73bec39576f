"""A failed build of the image names its real cause."""

import pytest

from ptilab import process
from ptilab.errors import CommandError
from ptilab.virt.image import debian, disks

ENDING = "E: apt-get update failed\nI: removing tempdir\nE: mmdebstrap failed to run"


@pytest.fixture
def failing(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "SYSTEM_DIRS", f"{tmp_path}:{process.SYSTEM_DIRS}")

    def replace(name, said):
        (tmp_path / name).write_text(f"#!/bin/sh\ncat >&2 << 'END'\n{said}\nEND\nexit 1\n")
        (tmp_path / name).chmod(0o755)

    return replace


@pytest.mark.parametrize(
    ("said", "fix"),
    [
        ("W: GPG error: bookworm InRelease: NO_PUBKEY 6ED0E7B82643E131", "debian-archive-keyring"),
        ("E: unshare() failed: Permission denied", "user namespace"),
        ("E: Failed to fetch InRelease  Temporary failure resolving", "check the network"),
        ("E: Failed to fetch x.deb  Error writing (28: No space left on device)", "/var/tmp"),
        ("E: Release file for bookworm is not valid yet", "clock"),
        ("E: Sub-process dpkg returned an error code (1)", "run `ptilab doctor`"),
    ],
)
def test_mmdebstraps_cause_is_found_above_its_last_lines(failing, tmp_path, said, fix):
    failing("mmdebstrap", f"I: automatically chosen mode: unshare\n{said}\n{ENDING}")
    with pytest.raises(CommandError) as failure:
        debian.download(["hello"], tmp_path)
    assert said in failure.value.cause
    assert fix in failure.value.fix


@pytest.mark.parametrize(
    ("said", "fix"),
    [("No space left on device", "free some disk space"), ("Permission denied", "ptilab doctor")],
)
def test_the_disk_is_blamed_only_when_it_is_full(failing, tmp_path, said, fix):
    failing("mke2fs", said)
    with pytest.raises(CommandError, match=said) as failure:
        disks.make_ext4(tmp_path, tmp_path / "image")
    assert fix in failure.value.fix
