"""`--debug`."""

import pytest

from ptilab.cli.main import COMMANDS, main
from tests.lab.commands import PTILAB, PYTEST_LAB, run


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_it(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert "  --debug " in capsys.readouterr().out


@pytest.mark.parametrize("argv", ["--debug plans nothing", "plans nothing --debug"])
def test_an_error_gains_its_traceback_and_keeps_its_words_and_code(argv):
    usual, debugged = run([*PTILAB, "plans", "nothing"]), run([*PTILAB, *argv.split()])
    assert "Traceback" not in usual.stderr
    assert 'cli/plans.py", line' in debugged.stderr
    assert (debugged.returncode, debugged.stderr.endswith(usual.stderr)) == (2, True)


def test_commands_are_shown_as_a_shell_takes_them():
    done = run([*PTILAB, "estimate", "--debug", "--json", "--", "echo", "two words"])
    assert "\n+ [here] echo 'two words'\n" in done.stderr
    assert "+ [" not in done.stdout


def test_after_two_dashes_it_belongs_to_the_users_command():
    done = run([*PTILAB, "estimate", "--", "echo", "--debug"])
    assert ("--debug\n" in done.stderr, "+ [" in done.stderr) == (True, False)


def test_pytest_takes_it_too(tmp_path):
    done = run([*PYTEST_LAB, "--cpu-model=Hasswell", "--debug"], cwd=tmp_path)
    assert (done.returncode, "The error came from here:\nTraceback" in done.stderr) == (4, True)
