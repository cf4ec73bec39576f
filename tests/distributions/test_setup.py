"""scripts/setup on mocks of other distributions: their os-release, and programs that only talk."""

import shutil
from pathlib import Path

import pytest

from ptilab import process
from tests.lab.commands import TOP

UBUNTU = "ID=ubuntu\nID_LIKE=debian"
ROCKY = 'ID="rocky"\nID_LIKE="rhel centos fedora"'
NOTHING_INSTALLED = dict.fromkeys(("apt-get", "dpkg-query", "pacman", "rpm"), "exit 1")


@pytest.fixture
def setup(tmp_path):
    """Returns the result, and each command that was given to sudo, which runs none."""
    shutil.copytree(TOP / "scripts", tmp_path / "scripts")
    (tmp_path / "pyproject.toml").touch()
    (log := tmp_path / "sudo.log").touch()

    def mock(path, script):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def run(release, programs=NOTHING_INSTALLED, python=None, script=("setup",)):
        (tmp_path / "os-release").write_text(release)
        for name, text in {"sudo": f'echo "$*" >> {log}', "unshare": ":", **programs}.items():
            mock(tmp_path / "bin" / name, text)
        binds = {Path("/etc/os-release"): tmp_path / "os-release"}
        if python:
            binds[Path("/usr/bin/python3")] = mock(tmp_path / "python3", python)
        else:
            mock(tmp_path / ".venv/bin/pip", f"# {tmp_path}/.venv")
            mock(tmp_path / ".venv/bin/pytest", "echo as the user")
        argv = ["bwrap", "--unshare-user", "--uid", "1000", "--ro-bind", "/", "/", "--dev", "/dev"]
        argv += ["--bind", tmp_path, tmp_path]
        for inside, outside in binds.items():
            argv += ["--ro-bind", outside, inside.resolve()]
        argv += ["--setenv", "PATH", f"{tmp_path}/bin:/usr/bin:/bin"]
        argv += [tmp_path / "scripts" / script[0], *script[1:]]
        return process.run(argv), log.read_text().splitlines()

    return run


@pytest.mark.parametrize(
    ("release", "command", "package"),
    [
        (UBUNTU, "env DEBIAN_FRONTEND=noninteractive apt-get ", "virtinst"),
        ("ID=fedora", "dnf install -y ", "qemu-system-x86-core"),
        (ROCKY, "dnf install -y ", "qemu-kvm-core"),
        ("ID=arch", "pacman -S --needed ", "libisoburn"),
    ],
)
def test_it_says_so_and_uses_the_hosts_own_package_manager(setup, release, command, package):
    done, as_root = setup(release)
    assert done.returncode == 0, done.error_text
    assert done.error_text.startswith("This needs root, to install packages")
    assert [line.startswith(command) for line in as_root] in ([True], [True, True])
    assert package in as_root[-1].split()


def test_fedora_with_apt_get_and_all_installed_needs_no_root(setup):
    done, as_root = setup("ID=fedora", {**NOTHING_INSTALLED, "rpm": ":"})
    assert (done.returncode, as_root) == (0, [])


def test_an_unknown_distribution_gets_no_package_manager_of_another(setup):
    done, as_root = setup("ID=opensuse-tumbleweed\nID_LIKE='opensuse suse'")
    assert (done.returncode, as_root) == (0, [])


def test_a_failed_installation_prints_its_one_line(setup):
    done, _ = setup(ROCKY, {**NOTHING_INSTALLED, "sudo": "exit 1"})
    error, fix = done.error_text.splitlines()[-2:]
    assert done.returncode == 2
    assert error.startswith("error: this failed as root: dnf install -y libvirt-daemon-driver-qemu")
    assert "EPEL" in fix


def test_an_old_python_is_refused_before_root_is_asked_for(setup):
    done, as_root = setup(UBUNTU, python='[ "$1" = --version ] && echo Python 3.10.12')
    assert (done.returncode, as_root) == (2, [])
    assert "needs Python 3.11 or later, and this system has 3.10" in done.error_text


@pytest.mark.parametrize(
    ("unshare", "option", "needs_root"),
    [
        (":", "--rounds=1", False),
        ("exit 1", "--rounds=1", True),
        ("exit 1", "--collect-only", False),
    ],
)
def test_the_lab_runs_as_root_only_where_nothing_else_gives_it_namespaces(
    setup, unshare, option, needs_root
):
    # That grep finds AppArmor off, whatever this machine has.
    programs = {"rpm": ":", "unshare": unshare, "grep": '[ "$2" != Y ] && exec /bin/grep "$@"'}
    done, as_root = setup("ID=fedora", programs, script=("lab", option))
    assert done.text == ("" if needs_root else "as the user\n")
    assert ("This needs root, to run the lab itself" in done.error_text) is needs_root
    assert [line.split()[-1] for line in as_root] == [option] * needs_root
