"""Options and plan files give the same stored plan, and the same tests in the same order."""

import json

import pytest

from tests.released.commands import HERE, PLANS_WERE_IN, TOP, expected, printed, python

STORED = expected("plans")
LISTED = expected("test-ids")


@pytest.mark.parametrize("options", STORED)
def test_a_run_that_began_with_these_options_can_be_resumed(options, plans, tmp_path):
    """--resume expands the stored options again, and refuses any plan but the stored one."""
    info = json.loads((HERE / "folders/interrupted/run.json").read_text()) | STORED[options]
    (tmp_path / "run.json").write_text(json.dumps(info).replace(PLANS_WERE_IN, str(plans)))
    listed = printed("run", "--resume", "--results", ".", "--collect-only", cwd=tmp_path)
    assert "::test_boot[round1-" in listed


def assert_same_order(released, listing, module_folder=""):
    """A boot that this host does not need may go unlisted, and a plan may gain boots."""
    names = [module_folder + name for name in released["ids"]]
    needless = {module_folder + name for name in released["not_on_every_host"]}
    found = [line for line in listing.splitlines() if line in names]
    assert found
    assert found == [name for name in names if name in found or name not in needless]


@pytest.mark.parametrize("options", LISTED)
def test_a_seed_gives_the_same_tests_in_the_same_order(options, tmp_path):
    listing = printed("run", *options.split(), "--collect-only", cwd=tmp_path)
    assert_same_order(LISTED[options], listing)


def test_pytest_lists_them_under_the_same_paths():
    options = next(iter(LISTED))
    argv = ["-m", "pytest", "lab/", "-p", "no:cacheprovider", "--collect-only", "-q"]
    done = python(*argv, *options.split(), cwd=TOP)
    assert done.returncode == 0, done.stdout + done.stderr
    assert_same_order(LISTED[options], done.stdout, "lab/ptilab/experiments/")
