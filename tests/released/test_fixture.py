"""The `ptilab_guest` fixture keeps its documented names, in someone else's project."""

import pytest

from tests.released.commands import python

SIGNATURE = """
import inspect

def test_it(ptilab_guest):
    taken = inspect.signature(ptilab_guest).parameters
    released = dict(cpu_model="kvm64", pti="auto", kernel_args=(), vcpus=1, packages=())
    assert {name: taken[name].default for name in released} == released
    assert next(iter(taken)) == "cpu_model"
"""

GUEST = """
import pytest

def test_it(ptilab_guest):
    guest = ptilab_guest("kvm64", pti="on", kernel_args=["vdso=0"], vcpus=1, packages=[])
    assert guest.emulated is True

    facts = guest.facts
    assert (facts.pti, facts.pcid, facts.invpcid) == (True, False, False)
    assert isinstance(facts.meltdown, bool)
    assert "vdso=0" in facts.cmdline
    assert "pti" in facts.flags
    assert "meltdown" in facts.vulnerabilities
    assert facts.cpus == 1
    for name in "kernel cpu_name vendor bugs clocksource memory_mib boot_id".split():
        assert getattr(facts, name)

    done = guest.run(["sh", "-c", "cat; pwd >&2; exit 3"], stdin=b"in", timeout=60)
    assert (done.returncode, done.stdout, done.stderr, done.text) == (3, b"in", b"/work\\n", "in")
    guest.put(path="/work/file", content=b"bytes")
    assert guest.get(path="/work/file") == b"bytes"
    assert guest.check(argv=["cat", "file"], stdin=b"", timeout=60).text == "bytes"
    with pytest.raises(Exception, match="false"):
        guest.check(["false"])
"""


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(SIGNATURE, id="arguments"),
        pytest.param(GUEST, id="guest", marks=pytest.mark.guests),
    ],
)
def test_the_documented_names_work(source, tmp_path):
    (tmp_path / "test_theirs.py").write_text(source)
    options = ["--ptilab-accel=tcg", "--ptilab-connect=qemu:///embed"]
    done = python("-m", "pytest", *options, cwd=tmp_path)
    assert "1 passed" in done.stdout, done.stdout
