import shutil
import subprocess

import pytest

from tests.released.commands import HERE


@pytest.fixture(scope="session")
def plans(tmp_path_factory):
    return with_stubs(shutil.copytree(HERE / "plans", tmp_path_factory.mktemp("own") / "plans"))


def with_stubs(folder):
    """Adds a kernel, its modules and a cloud image: enough of each to be planned with."""
    header = b"HdrS".rjust(0x206, b"\0").ljust(0x20E, b"\0") + (0x100).to_bytes(2, "little")
    (folder / "bzImage").write_bytes(header.ljust(0x300, b"\0") + b"6.1.0 ")
    (folder / "modules/kernel").mkdir(parents=True)
    (folder / "modules/modules.dep").touch()
    (folder / "sector").write_bytes(b"\x90" * 510 + b"\x55\xaa")
    convert = ["qemu-img", "convert", "-f", "raw", "-O", "qcow2", "sector", "cloud.qcow2"]
    subprocess.run(convert, cwd=folder, check=True)
    (folder / "config").write_text("CONFIG_64BIT=y\n# CONFIG_SMP is not set\n")
    return folder
