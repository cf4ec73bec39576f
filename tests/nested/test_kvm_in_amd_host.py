"""The installed wheel, unchanged, on real KVM inside an emulated AMD host."""

import json
from xml.etree import ElementTree

import pytest

from ptilab import process
from ptilab.model import Accelerator, MachineKind, Status
from ptilab.store.folder import RunFolder
from tests.nested import amd_host

pytestmark = [pytest.mark.guests, pytest.mark.nested]

PTILAB = ["python3", "-m", "ptilab"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
GROUPS = ("kvm64", "Haswell", "host-passthrough")
RUN_SECONDS = 3600
CLOCKS = b"""
workloads = ["fio:memory"]
host = false
cpu_model = "Haswell"
pti = "off"
clocksource = ["tsc", "kvm-clock"]
"""
# The memory policy of the first QEMU that has a guest, as the kernel gives it.
WATCH = """
(until pid=$(pgrep -o qemu-system) && grep -m1 ' bind:' /proc/$pid/numa_maps; do sleep 5; done) \
    > /work/policy 2> /dev/null < /dev/null &
"""


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """One life of the host: a folder with what each command printed, and the run's own folder."""
    folder = tmp_path_factory.mktemp("amd-host")
    with amd_host.booted() as host:

        def doctor(name, *prefix):
            (folder / name).write_bytes(host.run([*prefix, *PTILAB, "doctor", "--json"]).stdout)

        doctor("no-module.json")
        amd_host.set_up_kvm(host)
        doctor("nobody.json", *AS_NOBODY)
        doctor("root.json")

        def lab(name, *options):
            # A node then holds one pair at a time. More guests than that boot too slowly here.
            argv = [*PTILAB, "run", *options, "--rounds=1", "--memory=1280", f"--results={name}"]
            done = host.run(argv, timeout=RUN_SECONDS)
            (folder / f"{name}.out").write_bytes(done.stdout)
            process.run(["tar", "-xC", folder], stdin=host.run(["tar", "-c", name]).stdout)
            (folder / "dmesg").write_bytes(host.run(["dmesg"]).stdout)
            assert done.returncode == 0, done.error_text + done.text

        host.check(["setsid", "sh", "-c", WATCH])
        lab("run", "--cpu-model=kvm64,Haswell,host,kvm64:+pcid", "--workload=syscall")
        (folder / "policy").write_bytes(host.get("/work/policy"))
        host.put("/work/clocks.toml", CLOCKS)
        lab("clocks", "--plan=clocks.toml")
        (folder / "processes").write_bytes(host.check(["ps", "-eo", "comm"]).stdout)
    return folder


@pytest.fixture(scope="module")
def run(outcome):
    return RunFolder.open(outcome / "run").load()


def boot(run, label):
    (record,) = [each for each in run.records if each.configuration.label == label]
    return record


def live_xml(outcome, label):
    (path,) = outcome.glob(f"run/boots/*-round1-{label}.xml")
    return ElementTree.parse(path).getroot()


@pytest.mark.parametrize(
    ("name", "accelerator", "reason"),
    [
        ("no-module", "tcg", "the CPU shows svm, but /dev/kvm does not open"),
        ("nobody", "tcg", "this user has no permission to open /dev/kvm"),
        ("root", "kvm", "the CPU shows svm and this user may open /dev/kvm"),
    ],
)
def test_doctor_follows_the_state_of_dev_kvm(outcome, name, accelerator, reason):
    said = json.loads((outcome / f"{name}.json").read_text())
    assert said["accelerator"] == accelerator
    assert said["accelerator_reason"].startswith(reason)
    assert (said["host_is_virtual"], said["guest_pcid_possible"]) == (True, False)


def test_the_lab_picks_kvm_by_itself_and_stores_its_checks(run):
    host = run.info.host
    assert host.accelerator is Accelerator.KVM
    assert host.facts.vendor == "AuthenticAMD"
    assert "guests cannot get PCID: this host shows none" in [f.message for f in host.findings]


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize(("suffix", "pti"), [("nopti", False), ("pti", True)])
def test_each_model_finishes_a_round_on_kvm(outcome, run, group, suffix, pti):
    record = boot(run, f"{group}-{suffix}")
    assert (record.status, record.accelerator) == (Status.OK, Accelerator.KVM)
    assert live_xml(outcome, f"{group}-{suffix}").get("type") == "kvm"
    assert "kvm-clock: Using msrs" in next(
        outcome.glob(f"run/boots/*-round1-{group}-{suffix}.console.log")
    ).read_text(errors="replace")
    assert (record.facts.pti, record.facts.pcid, record.facts.cpus) == (pti, False, 2)
    assert [each.main_metric for each in record.measurements] == ["ns_per_call"]


def test_host_means_host_passthrough(outcome, run):
    assert live_xml(outcome, "host-passthrough-pti").find("cpu").get("mode") == "host-passthrough"
    assert boot(run, "host-passthrough-pti").facts.cpu_name == run.info.host.facts.cpu_name


def test_vcpus_are_pinned_apart_from_qemus_other_threads(outcome):
    tune = live_xml(outcome, "kvm64-pti").find("cputune")
    assert [pin.get("cpuset") for pin in tune.iter("vcpupin")] == ["1", "3"]
    assert tune.find("emulatorpin").get("cpuset") == "0,2"


def test_the_hosts_turn_gets_the_guests_cpus(run):
    assert boot(run, "host").configuration.machine is MachineKind.HOST
    assert {each.pinned_cpus for each in run.records if each.status is Status.OK} == {(1, 3)}
    assert boot(run, "host").status is Status.OK


def test_memory_is_on_the_node_of_those_cpus(outcome, run):
    assert {each.memory_nodes for each in run.records if each.status is Status.OK} == {(1,)}
    assert " bind:1 " in (outcome / "policy").read_text()


@pytest.mark.parametrize("group", GROUPS)
def test_the_two_sides_of_a_cost_take_turns(run, group):
    record = boot(run, f"{group}-pti")
    assert f"{group}-nopti" in record.took_turns_with
    assert len(record.measurements[0].slices) > 1


def test_a_guest_with_two_vcpus_gets_the_clock_that_it_names(outcome):
    records = RunFolder.open(outcome / "clocks").load().records
    shown = {(each.status, each.facts.cpus, each.facts.clocksource) for each in records}
    assert shown == {(Status.OK, 2, "tsc"), (Status.OK, 2, "kvm-clock")}
    assert [each.measurements[0].main_metric for each in records] == ["read_iops"] * 2


def test_haswell_becomes_haswell_notsx_and_the_report_says_so(outcome, run):
    assert live_xml(outcome, "Haswell-pti").findtext("cpu/model") == "Haswell-noTSX"
    assert "This host lacks TSX, so Haswell ran as Haswell-noTSX." in boot(run, "Haswell-pti").notes
    assert "Haswell-noTSX" in (outcome / "run.out").read_text()


def test_the_features_that_an_amd_host_drops_are_recorded(run):
    assert {"pcid", "invpcid"} <= set(boot(run, "Haswell-pti").dropped_features)


def test_a_flag_that_the_host_cannot_give_skips_the_boot_by_name(run):
    record = boot(run, "kvm64:+pcid-pti")
    assert record.status is Status.SKIPPED
    assert "pcid" in record.reason.replace("kvm64:+pcid", "")


def test_the_report_calls_the_host_virtual_and_pcid_not_measurable(outcome):
    report = " ".join((outcome / "run.out").read_text().split())
    assert "host (virtual)" in (outcome / "run/report.html").read_text()
    assert "Not measurable on this host: it shows no PCID itself" in report
    assert "Emulated run: the host is itself emulated." in report
    assert (outcome / "run/report.html").is_file()


def test_no_guest_outlives_the_run(outcome):
    names = (outcome / "processes").read_text()
    assert "ps" in names.split()
    assert "qemu" not in names
