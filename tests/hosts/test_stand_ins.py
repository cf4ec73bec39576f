"""The real lab, workers and ssh, on hosts that only pretend. It needs the image, to copy it."""

import json
import signal
import time

import pytest

from ptilab.model import Status
from tests.hosts.stand_in import CMDLINE, StandIn
from tests.lab.commands import PTILAB, PYTEST_LAB, run, started

pytestmark = pytest.mark.guests

WITHOUT = f"{CMDLINE} ptilab.once pti=off"


def contrasts(lab, kind):
    report = json.loads(run([*PTILAB, "report", lab.results, "--json"]).stdout)
    return [each for each in report["contrasts"] if each["kind"] == kind]


def words(lab):
    return " ".join(run([*PTILAB, "report", lab.results]).stdout.split())


def test_a_host_that_dies_loses_one_boot_and_resume_makes_only_what_is_missing(lab_of):
    a, b = StandIn(), StandIn(dies_after=4)
    lab = lab_of(a=a, b=b)
    done = run([*PYTEST_LAB, *lab.options, "--rounds=3", "--seed=2"])
    assert (done.returncode, len(a.made), len(b.made)) == (1, 9, 4)
    without_its_partner = b.made[-1]
    assert without_its_partner.configuration.cpu  # by this seed; the host's turn has no partner
    assert "b was lost: it cannot be reached" in done.stdout
    assert [r.status for r in lab.stored().records if r.host == "b"] == [Status.OK] * 4 + ["failed"]

    b.dies_after = None
    again = lab.resume()
    assert (again.returncode, len(a.made), len(set(b.made))) == (0, 9, 9)
    assert (len(b.made), b.made.count(without_its_partner)) == (10, 2)
    # Alike as they are, hosts that each ran the whole plan have a row each.
    costs = contrasts(lab, "pti-cost")
    assert [(each["host"], len(each["after"])) for each in costs] == [("a", 3), ("b", 3)]
    assert "b: kvm64" in again.stdout
    assert next(lab.results.glob("boots/b@*.console.log")).read_bytes() == b"\xff console"

    b.cpu = "Another CPU"
    assert "b: cannot resume, as the host changed: CPU name Stand-in CPU" in lab.resume().stderr
    assert lab.resume("--host=a").returncode == 0


@pytest.mark.parametrize(("boots", "failed"), [(2, [Status.FAILED]), (3, [])])
def test_a_host_that_dies_just_after_a_record_keeps_that_boot(lab_of, boots, failed):
    lab = lab_of(a=StandIn(dies_after=boots, dies_early=True))
    done = lab.run("--rounds=1")
    assert [each.status for each in lab.stored().records] == [Status.OK] * boots + failed
    assert done.returncode == len(failed), done.stderr


def test_like_hosts_share_whole_rounds_and_an_unlike_one_runs_them_all(lab_of):
    hosts = {"a": StandIn(), "b": StandIn(), "odd": StandIn(cpu="Another CPU")}
    lab = lab_of(**hosts)
    listed = lab.run("--share-rounds", "--rounds=5", "--collect-only").stdout.split()
    assert ("b-round2-host" in listed, "b-round1-host" in listed) == (True, False)
    assert lab.run("--share-rounds", "--rounds=5").returncode == 0
    rounds = {name: sorted(boot.round for boot in each.made) for name, each in hosts.items()}
    assert rounds["a"] == [1, 1, 1, 3, 3, 3, 5, 5, 5]
    assert rounds["b"] == [2, 2, 2, 4, 4, 4]
    costs = contrasts(lab, "pti-cost")
    assert [(each["host"], len(each["after"])) for each in costs] == [("a and b", 5), ("odd", 5)]


def test_reboots_alternate_and_give_the_guests_cost_against_the_hosts(lab_of):
    host = StandIn()
    lab = lab_of(a=host)
    done = lab.run("--allow-reboot", "--rounds=2")
    assert done.returncode == 0, done.stderr
    assert host.reboots == [WITHOUT, CMDLINE, CMDLINE, WITHOUT, CMDLINE]
    assert {record.facts.tuning["governor"] for record in lab.stored().records} == {"performance"}
    assert host.governor == "performance"
    assert {each.host_pti for each in lab.stored().records if each.accelerator} == {True}
    (cost,) = contrasts(lab, "pti-cost-guest-vs-host")
    assert cost["change"] == pytest.approx(1.27 / 1.08 - 1, abs=0.001)
    assert (cost["interval"][0] > 0.15, cost["verdict"]) == (True, "worse")
    assert "not rebooted in every round" not in words(lab)
    # Leave to reboot is not remembered.
    assert (lab.resume().returncode, len(host.reboots)) == (0, 5)


def test_a_host_whose_governor_stays_changed_measures_nothing(lab_of):
    host = StandIn(may_retune=False)
    done = lab_of(a=host).run("--allow-reboot", "--rounds=1")
    assert done.returncode != 0
    assert "governor was performance, and is now schedutil" in done.stdout + done.stderr
    assert host.made == []
    assert host.cmdline == CMDLINE


def test_the_hosts_pti_is_varied_under_guests(lab_of):
    lab = lab_of(a=StandIn())
    assert lab.run("--allow-reboot", "--host-pti=under-guests", "--rounds=2").returncode == 0
    beneath = {each.configuration.label: each.host_pti for each in lab.stored().records}
    assert (beneath["kvm64-pti-hostnopti"], beneath["kvm64-pti-hostpti"]) == (False, True)
    assert [each["title"] for each in contrasts(lab, "comparison")] == [
        "kvm64-nopti, as the host turns PTI on",
        "kvm64-pti, as the host turns PTI on",
    ]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_puts_the_host_back(lab_of, ending):
    host = StandIn(seconds=60)
    lab = started([*PTILAB, "run", *lab_of(a=host).options, "--allow-reboot"])
    while not host.reboots:
        assert lab.poll() is None, lab.communicate()
        time.sleep(0.1)
    lab.send_signal(ending)
    _, said = lab.communicate(timeout=120)
    assert (lab.returncode, host.reboots) == (130, [WITHOUT, CMDLINE]), said


def test_by_hand_nothing_is_rebooted_and_resume_adds_the_other_state(lab_of):
    host = StandIn()
    lab = lab_of(a=host)
    first = lab.run("--host-pti=both", "--rounds=3")
    assert (first.returncode, host.reboots, len(host.made)) == (0, [], 9)
    assert f"'--command-line={WITHOUT}'" in first.stderr
    host.cmdline, host.boot_id = WITHOUT, "another"
    second = lab.resume()
    assert (second.returncode, len(host.made), "kexec" in second.stderr) == (0, 12, False)
    assert second.stderr.endswith("a is still booted with PTI off; reboot it as usual\n")
    assert "a was not rebooted in every round" in words(lab)
    assert len(contrasts(lab, "pti-cost-guest-vs-host")) == 1


def test_each_host_stops_once_settled_and_the_budget_holds_for_all(lab_of):
    a, b = StandIn(), StandIn(cpu="Another CPU")
    done = lab_of(a=a, b=b).run("--rounds=auto", "--max-slowdown=5")
    assert done.returncode == 1
    for name in "ab":
        assert f"kvm64-nopti to kvm64-pti on {name}: " in done.stderr
        assert f"{name} stopped, as " in done.stderr
    assert 9 <= len(a.made) < 60
