import pytest

from ptilab import __version__
from ptilab.virt.image import cache
from tests.lab.commands import PTILAB, run


def test_version():
    assert run([*PTILAB, "--version"]).stdout == f"ptilab {__version__}\n"


def test_a_misspelt_command_gets_the_nearest():
    done = run([*PTILAB, "docter"])
    assert done.returncode == 2
    assert done.stderr == "error: unknown command 'docter'\nfix: did you mean doctor?\n"


@pytest.mark.parametrize(("line", "offered"), [("doc", "doctor"), ("run --cpu-", "--cpu-model")])
def test_bash_completes_commands_and_options(line, offered):
    script = run([*PTILAB, "completion", "bash"]).stdout
    press_tab = f"""
        COMP_WORDS=(ptilab {line}); COMP_CWORD={len(line.split())}
        $(complete -p ptilab | sed -E 's/.*-F ([^ ]+).*/\\1/'); echo "${{COMPREPLY[@]}}"
    """
    assert run(["bash"], input=script + press_tab).stdout.split() == [offered]


def test_clean_shows_then_frees_only_what_the_lab_made(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    layer = cache.Layer("root", "", (), lambda path: (path / "img").write_bytes(b"x" * 3_000_000))
    cache.build(layer)
    (tmp_path / "ptilab/notes.txt").write_text("mine")
    assert f"3 MB  images/{layer.key}\n" in run([*PTILAB, "clean", "--dry-run"]).stdout
    assert layer.path.exists()
    assert "3 MB  freed in" in run([*PTILAB, "clean"]).stdout
    assert not layer.path.exists()
    assert (tmp_path / "ptilab/notes.txt").read_text() == "mine"
