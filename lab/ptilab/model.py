"""The lab's vocabulary. These classes are also the schema of a run folder.

A new field needs a default, so that stored runs still open.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from ptilab.vcpu import HOST_PASSTHROUGH as HOST_PASSTHROUGH
from ptilab.vcpu import CpuModel as CpuModel
from ptilab.vcpu import PtiMode as PtiMode

ALL_MITIGATIONS = "all"  # in `mitigations_off`; it includes PTI
# The factors that have a field of `Configuration`, by their key in a plan.
FACTOR_FIELDS = {
    "cpu_model": "cpu",
    "memory": "memory_mib",
    **{key: key for key in ("pti", "vcpus", "kernel", "modules", "image", "mitigations_off")},
    **{key: key for key in ("kernel_args", "clocksource", "audit", "seccomp", "firewall")},
    "host_pti": "host_pti",
}
MEASURE_PLAN = "measure"  # the name of the plan in a folder of `ptilab measure`


class Accelerator(StrEnum):
    KVM = "kvm"
    TCG = "tcg"


class MachineKind(StrEnum):
    GUEST = "guest"
    HOST = "host"


class Profile(StrEnum):
    QUICK = "quick"
    FULL = "full"


class Method(StrEnum):
    """How a run finds what PTI costs."""

    TIME = "time"
    COUNT = "count"  # page walks in an emulated guest; there are no timed rounds
    BOTH = "both"
    AUTO = "auto"  # `both` unless one of the run's guests shows PCID


class Direction(StrEnum):
    """Which way a metric is better."""

    HIGHER = "higher"
    LOWER = "lower"


class Firewall(StrEnum):
    """What is loaded, with no rules."""

    NONE = "none"
    IPTABLES = "iptables"
    NFTABLES = "nftables"


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    SKIPPED = "skipped"


class Fate(StrEnum):
    """Why a part of a run has no result."""

    NEEDLESS = "needless"  # not due: it would only repeat another configuration
    LEFT_OUT = "left-out"  # not due: the lab chose it by itself, and this host cannot run it
    SKIPPED = "skipped"
    FAILED = "failed"
    MISSING = "missing"
    DAMAGED = "damaged"
    UNFINISHED = "unfinished"  # an open-ended run was cut off before it had decided to stop


class Stop(StrEnum):
    """Why an open-ended run began no further round."""

    ANSWERED = "answered"
    TIME = "time"
    ROUNDS = "rounds"
    NO_GUEST = "no-guest"
    UNKNOWN = "unknown"  # in merged folders, and those of earlier releases


class Severity(StrEnum):
    OK = "ok"
    NOTE = "note"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Configuration:
    """One thing to boot in every round: what is asked for, never what was observed."""

    label: str  # unique in its plan, such as "kvm64-pti"
    group: str  # shared by configurations that differ only in PTI, such as "kvm64"
    machine: MachineKind = MachineKind.GUEST
    cpu: CpuModel | None = None  # None on the host
    pti: PtiMode | None = None  # None: as the machine happens to be booted
    vcpus: int = 1
    memory_mib: int = 2048
    kernel_args: tuple[str, ...] = ()
    twin_of: str | None = None  # the group that this one repeats with PCID hidden
    control_of: str | None = None  # the label that this one repeats unchanged (A/A)
    # From here on, None leaves a thing as the guest boots. Paths are absolute.
    kernel: str | None = None  # a Debian package, or the path of a .deb or a bzImage
    modules: str | None = None  # the path of that kernel's modules
    image: str | None = None  # the path of the user's cloud image
    mitigations_off: tuple[str, ...] = ()
    clocksource: str | None = None
    audit: bool | None = None
    seccomp: bool | None = None
    firewall: Firewall | None = None
    host_pti: bool | None = None  # the state that the host must be booted in
    settings: tuple[tuple[str, bool | int | str], ...] = ()  # any other factor, by its key

    @property
    def factors(self) -> dict[str, Any]:
        """The value of each factor that this configuration sets, by its key in a plan."""
        values = {key: getattr(self, name) for key, name in FACTOR_FIELDS.items()}
        return {k: v for k, v in (values | dict(self.settings)).items() if v not in (None, ())}

    def with_factor(self, key: str, value: Any) -> Self:  # noqa: ANN401
        if key in FACTOR_FIELDS:
            return replace(self, **{FACTOR_FIELDS[key]: value})
        return replace(self, settings=(*self.settings, (key, value)))

    def differences(self, other: Self) -> tuple[str, ...]:
        """The keys of the factors in which the two differ."""
        ours, theirs = self.factors, other.factors
        keys = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        implied = {"modules"} if "kernel" in keys else set()
        if (ALL_MITIGATIONS in self.mitigations_off) != (ALL_MITIGATIONS in other.mitigations_off):
            implied.add("pti")
        return tuple(key for key in keys if key not in implied)

    @property
    def kernel_file(self) -> Path | None:
        """The user's own kernel, or None for one of Debian's packages."""
        return Path(self.kernel) if self.kernel and Path(self.kernel).is_absolute() else None

    @property
    def kernel_name(self) -> str:
        return " with ".join(filter(None, (self.kernel, self.modules)))


@dataclass(frozen=True, slots=True)
class Comparison:
    """A contrast that a plan asks for, beyond those that follow from its configurations."""

    title: str
    before: str  # labels of configurations
    after: str
    of_pti_cost: bool = False  # before and after are groups, and PTI's cost in each is contrasted


@dataclass(frozen=True, slots=True)
class OwnMetric:
    """How to read a figure from what the user's command prints."""

    name: str
    pattern: str  # a regular expression, whose one group is the number
    unit: str
    better: Direction


@dataclass(frozen=True, slots=True)
class OwnWorkload:
    """A workload that a plan describes in full."""

    name: str
    command: tuple[str, ...]
    setup: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # absolute paths on the host
    packages: tuple[str, ...] = ()
    metric: OwnMetric | None = None  # the one that gets the headline verdict
    timeout_seconds: float = 600
    other_metrics: tuple[OwnMetric, ...] = ()
    repeats: int = 1  # whole runs of the command in each boot


@dataclass(frozen=True, slots=True)
class Plan:
    configurations: tuple[Configuration, ...]
    workloads: tuple[str, ...]
    rounds: int  # with `until_settled`, the most that may run
    profile: Profile = Profile.QUICK
    name: str = "default"
    until_settled: bool = False  # --rounds auto
    budget_seconds: float | None = None
    margin: float = 0.02  # changes smaller than this do not matter
    max_slowdown: float | None = None  # a fraction: 0.05 for --max-slowdown 5
    comparisons: tuple[Comparison, ...] = ()
    kernel_config: str | None = None  # the text of the user's .config for kernel-build
    own_workloads: tuple[OwnWorkload, ...] = ()  # of `workloads`, those that the lab does not ship
    explain: bool = False
    must_settle: bool = False  # the gate also fails where it cannot show `max_slowdown` met
    in_turns: bool = False  # the guests of a round stay alive together, and take turns
    cpus: tuple[int, ...] = ()  # the host CPUs of --cpus; empty: the lab chooses
    workload_slowdowns: Mapping[str, float] = field(default_factory=dict)  # by `fio` or `fio:disk`
    # Where the lab chose `budget_seconds`, a run that is near its answer may go on until this.
    limit_seconds: float | None = None
    default_models: bool = False  # the lab chose the CPU models, so it may leave one out
    repeats: int = 1  # how many results of each job a boot owes; more only in `ptilab measure`
    two_machines: bool = False  # `ptilab measure --host`: each configuration is another machine
    method: Method = Method.TIME

    @property
    def workload_names(self) -> tuple[str, ...]:
        """The workloads without their jobs: `fio` for `fio:memory`."""
        return tuple(dict.fromkeys(name.partition(":")[0] for name in self.workloads))

    @property
    def varies_host(self) -> bool:
        return any(each.host_pti is not None for each in self.configurations)


@dataclass(frozen=True, slots=True)
class MachineFacts:
    """What a running Linux says about itself."""

    kernel: str
    cmdline: str
    cpu_name: str
    vendor: str
    flags: tuple[str, ...]
    bugs: tuple[str, ...]
    vulnerabilities: Mapping[str, str]
    clocksource: str
    cpus: int
    memory_mib: int
    boot_id: str
    userland: str = ""  # the distribution whose programs ran, such as "Debian 13"
    microcode: str = ""  # its revision; a guest is often shown a made-up one
    tuning: Mapping[str, str] = field(default_factory=dict)  # such as the governor, by name

    @property
    def pti(self) -> bool:
        # The flag tells the truth where the meltdown file does not: PTI forced on an immune CPU
        # still reads "Not affected". Backports call the flag kaiser, or have only the file.
        return (
            "pti" in self.flags
            or "kaiser" in self.flags
            or self.vulnerabilities.get("meltdown") == "Mitigation: PTI"
        )

    @property
    def pcid(self) -> bool:
        return "pcid" in self.flags

    @property
    def invpcid(self) -> bool:
        return "invpcid" in self.flags

    @property
    def virtual(self) -> bool:
        return "hypervisor" in self.flags

    @property
    def emulated(self) -> bool:
        """QEMU's `max` CPU says so in its name, and is the one on which KVM can run inside TCG."""
        return self.cpu_name.startswith("QEMU TCG CPU")

    @property
    def meltdown(self) -> bool:
        """Whether this kernel believes that its CPU needs PTI."""
        return "cpu_meltdown" in self.bugs or "cpu_insecure" in self.bugs


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    value: float
    unit: str
    better: Direction


@dataclass(frozen=True, slots=True)
class Explanation:
    """What perf saw of one job, in a pass of its own that was not timed."""

    workload: str
    variant: str
    syscalls_per_second: float
    event: str  # what drove the sampling: cycles or cpu-clock
    stacks: Mapping[str, int]  # samples by "program;outer function;inner function"


@dataclass(frozen=True, slots=True)
class Measurement:
    """One job of one workload. A lab boot holds one a variant; `ptilab measure` holds repeats."""

    workload: str
    variant: str
    metrics: tuple[Metric, ...]
    main_metric: str | None  # the metric that joins the headline family, if any
    settings: Mapping[str, str] = field(default_factory=dict)  # what like jobs must share
    warnings: tuple[str, ...] = ()
    output: str = ""  # the tool's raw output
    activity: tuple[Metric, ...] = ()  # the whole machine's meanwhile; shown, never contrasted
    slices: tuple[float, ...] = ()  # the first metric in each slice; never pooled across boots
    explanation: Explanation | None = None  # only on its way to `BootRecord.explanations`
    # The gate judges these beside the main metric: those that the user declared, and latency
    # where the load's rate is fixed.
    also_judged: tuple[str, ...] = ()
    failed: bool = False  # the tool reported that part of the work failed; `warnings` say what


@dataclass(frozen=True, slots=True)
class PageWalks:
    """The misses of one modelled TLB, in each way that Linux could use it."""

    no_pti: float  # with PCID
    pcid: float  # with PTI, PCID and INVPCID
    no_pcid: float  # with PTI
    no_pti_no_pcid: float
    pcid_no_invpcid: float  # with PTI


@dataclass(frozen=True, slots=True)
class Count:
    """What an emulated guest with PTI did for one unit of a job's work. It is no timing."""

    workload: str
    variant: str
    per: str  # the unit, such as "build" or "read"
    instructions: float  # of the whole machine, with the kernel's
    kernel_instructions: float
    kernel_entries: float  # from user space: system calls, faults and interrupts
    system_calls: float
    address_space_switches: float
    page_flushes: float  # INVLPG instructions
    walks: PageWalks
    unfavourable_walks: PageWalks  # with huge pages split, and only four PCIDs kept
    host_seconds: float | None = None  # that the host took for a unit, as it was booted
    reason: str = ""  # why there is no such time


@dataclass(frozen=True, slots=True)
class BootRecord:
    """One boot of a guest, or one start of the host's sandbox."""

    index: int  # position in the run's order
    round: int  # from 1; 0 is the untimed boot that asks a CPU model what it shows
    configuration: Configuration
    host: str
    status: Status
    started: str  # ISO 8601, UTC
    seconds: float = 0.0
    reason: str = ""  # why it failed or was skipped
    accelerator: Accelerator | None = None  # None on the host
    cpu: CpuModel | None = None  # as given to libvirt: "max" for host-passthrough under emulation
    pti_argument: PtiMode | None = None  # as given to the kernel
    dropped_features: tuple[str, ...] = ()  # of `cpu`, by the accelerator
    pinned_cpus: tuple[int, ...] = ()
    memory_nodes: tuple[int, ...] = ()  # the NUMA nodes that its memory was bound to, if any
    memory_limit_mib: int | None = None  # of the host's sandbox, where the host allows one
    ready_seconds: float | None = None  # from the start to the first command's answer
    facts: MachineFacts | None = None
    measurements: tuple[Measurement, ...] = ()  # a failed boot's are kept but never analysed
    skipped_workloads: Mapping[str, str] = field(default_factory=dict)  # name: reason
    notes: tuple[str, ...] = ()  # sentences for the reader, such as a substituted CPU model
    explanations: tuple[Explanation, ...] = ()  # from --explain
    host_pti: bool | None = None  # as the host showed it meanwhile
    host_boot_id: str = ""
    host_emulated: bool = False
    # The distribution of the user's cloud image, in which a plan's own workloads ran. The lab's
    # workloads ran the programs of `facts.userland`.
    image_userland: str = ""
    took_turns_with: tuple[str, ...] = ()  # the labels of the boots that were alive beside it
    changes_nothing: bool = False  # skipped, as it turns off only what its CPU model never runs
    counted: bool = False  # an untimed boot under QEMU's plugin; its `cpu` may be a stand-in
    counts: tuple[Count, ...] = ()  # each is whole, even if the boot failed later

    @property
    def share_of_time(self) -> float:
        """Boots that took turns lived through the same seconds, which a sum must count once."""
        return self.seconds / (1 + len(self.took_turns_with))

    @property
    def emulated(self) -> bool:
        """Its timings are not hardware's, even if it ran on KVM."""
        return self.accelerator is Accelerator.TCG or self.host_emulated


@dataclass(frozen=True, slots=True)
class Finding:
    """One result of `ptilab doctor`."""

    topic: str
    severity: Severity
    message: str
    fix: str = ""


@dataclass(frozen=True, slots=True)
class Host:
    name: str
    facts: MachineFacts
    accelerator: Accelerator | None = None  # None where no guest is started: `ptilab measure`
    accelerator_reason: str = ""
    findings: tuple[Finding, ...] = ()
    # In a run of several hosts:
    software: Mapping[str, str] = field(default_factory=dict)
    rounds: tuple[int, ...] | None = None  # its share of them; None for all
    pool: str = ""  # names the like hosts that it shares the rounds with

    @property
    def row(self) -> str:
        """What the report calls it."""
        return self.pool or self.name


@dataclass(frozen=True, slots=True)
class Stage:
    """A run as first planned, or one extension of it by more rounds or time."""

    until_settled: bool
    # By host, when the last boot before this stage started. Empty for the first stage.
    follows: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class RunInfo:
    """What is known before the first boot."""

    plan: Plan
    seed: int
    host: Host
    created: str  # ISO 8601, UTC
    command: tuple[str, ...]  # repeats the run
    ptilab_version: str
    software: Mapping[str, str] = field(default_factory=dict)  # QEMU, libvirt, image keys
    hosts: tuple[Host, ...] = ()  # those of --host, or of merged runs; `host` is the first
    stages: tuple[Stage, ...] = ()  # empty if it is not on record when an open-ended run was judged
    stores_schedules: bool = False  # if so, a missing schedule is damage

    @property
    def every_host(self) -> tuple[Host, ...]:
        return self.hosts or (self.host,)

    def rounds_of(self, host: Host) -> tuple[int, ...]:
        return tuple(range(1, self.plan.rounds + 1)) if host.rounds is None else host.rounds

    def host_named(self, name: str) -> Host:
        return next(host for host in self.every_host if host.name == name)


@dataclass(frozen=True, slots=True)
class JobName:
    workload: str
    variant: str


@dataclass(frozen=True, slots=True)
class Omission:
    """A configuration, or one workload in it, that the runner stopped running."""

    label: str
    fate: Fate
    reason: str
    workload: str = ""  # empty for the whole boot


@dataclass(frozen=True, slots=True)
class Schedule:
    """Where one host's part of a run departs from every job of every configuration in each round.

    The runner stores it before it acts on it. Only `analysis.coverage` and the runner read it.
    """

    host: str
    last_round: int = 0  # that was begun
    # The rounds that hold only open questions: by round, then by label, the jobs that are due.
    narrowed: Mapping[int, Mapping[str, tuple[JobName, ...]]] = field(default_factory=dict)
    omissions: tuple[Omission, ...] = ()
    stop: Stop | None = None


@dataclass(frozen=True, slots=True)
class Run:
    """A run folder as read: everything that is whole, and a line for each file that is not."""

    info: RunInfo
    records: tuple[BootRecord, ...]  # in run order, of every status
    probes: tuple[BootRecord, ...] = ()  # the boots of round 0
    left_out: tuple[str, ...] = ()
    schedules: tuple[Schedule, ...] = ()
    counted: tuple[BootRecord, ...] = ()  # one for each group that was counted, on each host

    def schedule_of(self, host: str) -> Schedule:
        return next((known for known in self.schedules if known.host == host), Schedule(host))

    def rounds_due(self, host: Host) -> tuple[int, ...]:
        """Return the host's planned rounds or, if the run is open-ended, those that it began."""
        rounds = self.info.rounds_of(host)
        if not self.info.plan.until_settled:
            return rounds
        return tuple(n for n in rounds if n <= self.schedule_of(host.name).last_round)

    def has_ended(self, host: Host) -> bool:
        """Whether the host owes no rounds beyond `rounds_due`."""
        if not self.info.plan.until_settled or not self.info.rounds_of(host):
            return True
        return self.schedule_of(host.name).stop is not None
