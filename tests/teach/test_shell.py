"""`ptilab shell`."""

import sys
import termios

import pytest

from ptilab import process
from ptilab.cli.main import main
from ptilab.teach.shell import Ending
from ptilab.virt import leftovers
from tests.teach.terminal import running

SHELL = (sys.executable, "-m", "ptilab", "shell")


@pytest.mark.parametrize("size", [1, 2, 5, 100])
def test_the_end_is_found_and_hidden_however_the_line_splits_it(size):
    said = b"a\xff\xffbee\xffbelogout\r\n\xffbeef"
    ending = Ending("beef")
    chunks = [said[start : start + size] for start in range(0, len(said), size)]
    shown = b"".join(map(ending.shown, chunks[:-1]))
    assert not ending.reached
    assert shown + ending.shown(chunks[-1]) == b"a\xff\xffbee\xffbelogout\r\n"
    assert ending.reached


@pytest.mark.parametrize(
    ("option", "said"),
    [("--cpu-model=kvm46", "did you mean kvm64"), ("--pti=yes", "use one of: auto, off, on")],
)
def test_a_misspelling_is_refused_before_anything_boots(option, said, capsys):
    assert main(["shell", option]) == 2
    assert said in capsys.readouterr().err


@pytest.mark.guests
def test_a_console_takes_keys_follows_the_window_and_is_removed_on_exit():
    with running(*SHELL, "--cpu-model", "kvm64", "--pti", "on") as terminal:
        assert "PTI: yes, PCID: no" in terminal.until("root@kvm64-pti:~# ", timeout=900)
        terminal.type("echo $UID $(grep -ow pti /proc/cpuinfo) $(stty size) $(ls /sys/class/net)\r")
        assert "\n0 pti 24 80 lo\n" in terminal.until("~# ")

        terminal.type("sh -c 'echo sleep$0; exec sleep 999' ing\r")
        terminal.until("sleeping")
        terminal.type("\x03")
        terminal.until("~# ")

        termios.tcsetwinsize(terminal.ours, (30, 100))
        terminal.type("until stty size | grep 100; do sleep 0.1; done; getppid 0.1\r")
        assert "30 100" in terminal.until("calls=")

        terminal.type("exit\r")
        terminal.until("The guest is removed.")
        assert terminal.child.wait(30) == 0
        assert terminal.echoes
    assert not leftovers.scratch_dir().exists()


@pytest.mark.guests
def test_piped_input_is_a_script_whose_output_and_status_come_back():
    script = b"grep -m1 -o Haswell /proc/cpuinfo\ngrep -cw pti /proc/cpuinfo\n"
    script += b"strace -e trace=getppid loop 0.001 1:0:0 2>&1 | grep -m1 -o ^getppid\n"
    script += b"perf stat -e page-faults tlb 0.01 ordinary 16 2>&1 | grep -oE 'flushed|-faults'\n"
    script += b"exit 7\n"
    done = process.run([*SHELL, "--cpu-model=Haswell", "--pti=off"], stdin=script, timeout=900)
    assert (done.returncode, done.text) == (7, "Haswell\n0\ngetppid\nflushed\n-faults\n")
