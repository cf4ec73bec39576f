import pytest

from ptilab.errors import InputError
from ptilab.virt import topology
from ptilab.virt.pinning import Pinning, choose

ONE_CORE = "The measured CPUs (1,5) include two threads of one core, which share its TLB."


@pytest.fixture
def four_cores_of_two_threads(tmp_path):
    for cpu in range(8):
        topology = tmp_path / f"devices/system/cpu/cpu{cpu}/topology"
        topology.mkdir(parents=True)
        (topology / "thread_siblings_list").write_text(f"{cpu % 4},{cpu % 4 + 4}\n")
    return tmp_path


@pytest.mark.parametrize(
    ("count", "allowed", "expected"),
    [
        (2, range(8), Pinning((2, 3), (0, 1, 4, 5))),
        (4, range(8), Pinning((0, 1, 2, 3), (4, 5, 6, 7))),
        (1, {0, 1}, Pinning((1,), (0,))),
        (2, {1, 5}, Pinning((1, 5), (), notes=(ONE_CORE,))),
    ],
)
def test_vcpus_get_whole_cores_while_there_are_any(
    four_cores_of_two_threads, count, allowed, expected
):
    assert choose(count, allowed, four_cores_of_two_threads) == expected


def test_more_vcpus_than_host_cpus_are_refused(four_cores_of_two_threads):
    with pytest.raises(InputError, match="at most 2 vCPUs"):
        choose(3, {0, 1}, four_cores_of_two_threads)


def host(sysfs, cpus, siblings=lambda cpu: cpu, **files):
    """`files` by their path under devices/, with `__` for a slash."""
    texts = {name.replace("__", "/"): text for name, text in files.items()}
    texts["system/cpu/online"] = f"0-{cpus - 1}"
    for cpu in range(cpus):
        texts[f"system/cpu/cpu{cpu}/topology/thread_siblings_list"] = siblings(cpu)
    for name, text in texts.items():
        (path := sysfs / "devices" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    return sysfs


@pytest.fixture
def two_sockets(tmp_path):
    """Numbered alternately, with three cores of two threads each."""
    return host(
        tmp_path,
        12,
        lambda cpu: f"{cpu % 6},{cpu % 6 + 6}",
        system__node__node0__cpulist="0,2,4,6,8,10",
        system__node__node1__cpulist="1,3,5,7,9,11",
        system__node__has_memory="0-1",
    )


@pytest.fixture
def hybrid(tmp_path):
    """Two performance cores of two threads, then four efficiency cores."""
    pairs = {0: "0-1", 1: "0-1", 2: "2-3", 3: "2-3"}
    return host(tmp_path, 8, lambda cpu: pairs.get(cpu, cpu), cpu_atom__cpus="4-7")


def test_vcpus_qemu_and_memory_share_one_node(two_sockets):
    assert choose(2, range(12), two_sockets) == Pinning((3, 5), (1, 7), memory_nodes=(1,))
    assert choose(1, range(12), two_sockets).vcpus == (5,)
    assert choose(4, range(12), two_sockets).memory_nodes == (1,)


def test_the_node_with_room_is_taken(two_sockets):
    assert choose(2, {0, 2, 11}, two_sockets) == Pinning((0, 2), (11,), memory_nodes=(0,))


def test_a_guest_larger_than_a_node_is_noted(two_sockets):
    pins = choose(7, range(12), two_sockets)
    assert (pins.vcpus, pins.memory_nodes) == ((1, 3, 4, 5, 7, 9, 11), (0, 1))
    assert "(1,3-5,7,9,11) are on more than one NUMA node" in pins.notes[0]


def test_memory_is_not_bound_to_a_node_that_has_none(two_sockets):
    (two_sockets / "devices/system/node/has_memory").write_text("0,2\n")
    assert choose(2, range(12), two_sockets).memory_nodes == ()


def test_efficiency_cores_come_last(hybrid):
    assert choose(2, range(8), hybrid) == Pinning((0, 2), (4, 5, 6, 7))
    assert choose(4, range(8), hybrid).vcpus == (0, 1, 2, 3)
    assert "include efficiency cores (7)" in choose(5, range(8), hybrid).notes[0]


def test_dense_cores_are_known_by_their_clock_but_favoured_ones_are_not(tmp_path):
    clocks = enumerate([5_100_000, 4_900_000, 3_300_000, 3_300_000])
    files = {f"system__cpu__cpu{cpu}__cpufreq__cpuinfo_max_freq": khz for cpu, khz in clocks}
    assert choose(2, range(4), host(tmp_path, 4, **files)) == Pinning((0, 1), (2, 3))


def test_isolated_cpus_are_avoided_unless_named(tmp_path):
    sysfs = host(tmp_path, 6, system__cpu__isolated="3-5")
    assert choose(2, range(6), sysfs) == Pinning((1, 2), (0,))
    assert choose(1, range(3), sysfs, named=[5]) == Pinning((5,), (0, 1, 2))
    assert "load balancing on CPU 4-5" in choose(2, range(3), sysfs, named=[4, 5]).why_unbalanced


def test_named_cpus_are_taken_and_qemu_follows_them(two_sockets):
    assert choose(2, range(12), two_sockets, named=[0, 2]) == Pinning((0, 2), (4, 10), (0,))


@pytest.mark.parametrize(
    ("named", "cause"), [([1], "may use 1"), ([7, 8, 9], "names CPU 8-9, which this host")]
)
def test_named_cpus_that_cannot_serve_are_refused(hybrid, named, cause):
    with pytest.raises(InputError, match=cause):
        choose(2, range(8), hybrid, named=named)


def test_a_list_of_cpus_reads_and_writes_as_the_kernels_does():
    assert topology.parse("8-10, 2,9") == (2, 8, 9, 10)
    assert topology.written([10, 2, 8, 9]) == "2,8-10"


@pytest.mark.parametrize("text", ["", "2,", "3-1", "-1", "a", "0-9999", "1" * 5000, "2 3"])
def test_anything_else_is_no_list_of_cpus(text):
    with pytest.raises(InputError, match="not a list of CPUs"):
        topology.parse(text)
