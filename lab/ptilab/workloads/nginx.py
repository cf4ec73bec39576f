"""nginx sends one small file to wrk: nearly all of the work is system calls on sockets."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from ptilab.errors import CommandError
from ptilab.readers.formats.web import WRK
from ptilab.workloads import meter, server
from ptilab.workloads.base import Bench, CountableJob, Steps, WorkDone, Workload

_PAGE = b"<!doctype html><title>ptilab</title>".ljust(1024, b".")
_LONGEST_SLICE_SECONDS = 8
# wrk leaves a hundred requests behind. Once this one is answered too, the server is idle.
_ONE_REQUEST = (
    f'exec <> "/dev/tcp/{server.LOOPBACK}/$2"; '
    r'printf "GET %s HTTP/1.0\r\n\r\n" "$1" >&0; read -r'
)


def run(bench: Bench) -> Steps:
    with _serving_page(bench) as url:
        yield from load(bench, WORKLOAD.name, url)


def work(bench: Bench) -> Iterator[CountableJob]:
    with _serving_page(bench) as url:
        yield requests(url)


@contextlib.contextmanager
def _serving_page(bench: Bench) -> Iterator[str]:
    with bench.folder("nginx") as folder:
        bench.machine.put(f"{folder}/page.html", _PAGE)
        with serving(bench, folder) as site:
            yield f"{site}/page.html"


@contextlib.contextmanager
def serving(bench: Bench, folder: str) -> Iterator[str]:
    """Serve `folder`, and yield the site's address."""

    def argv_for(port: int) -> list[str]:
        server.write_config(bench, folder, "nginx.conf", port=port, workers=bench.cpus)
        return ["nginx", "-p", folder, "-c", "nginx.conf"]

    with server.listening(bench, folder, "nginx", argv_for, "start worker process") as port:
        yield f"http://{server.LOOPBACK}:{port}"


def load(bench: Bench, workload: str, url: str) -> Steps:
    warm_up = server.load_seconds(bench.profile, bench.emulated)[0]
    # One connection first: the first request may have data to create.
    bench.machine.check(["wrk", "-c1", "-t1", f"-d{warm_up}s", url])
    yield None
    for seconds in server.load_slices(bench):
        done = _slice(bench, url, seconds)
        (measured,) = WRK.read(done.text)
        if measured.failed:
            raise CommandError(
                "; ".join(measured.warnings), "check that the machine is not overloaded"
            )
        if bench.in_turns:
            bench.machine.check(_until_idle(url))
        settings = {key: value for key, value in measured.settings.items() if key != "url"}
        settings["duration"] = f"{seconds}s"  # as asked, so that a lengthened slice is still alike
        yield done.completing(replace(measured, workload=workload, settings=settings))


def _slice(bench: Bench, url: str, seconds: int) -> meter.Timed:
    """Run wrk, and for longer if the machine is too slow to answer any request in that time."""
    # An emulated guest can take longer than wrk's 2 s to get round a hundred connections.
    timeout = ["--timeout=60s"] if bench.emulated else []
    argv = ["wrk", "-c100", "-t2", f"-d{seconds}s", "--latency", *timeout, url]
    done = meter.timed(bench, argv)
    if _served(done.text) != 0 or seconds >= _LONGEST_SLICE_SECONDS:
        return done
    bench.machine.check(_until_idle(url))
    return _slice(bench, url, 2 * seconds)


def _served(output: str) -> int | None:
    found = re.search(r"(\d{1,18}) requests in ", output)
    return int(found[1]) if found else None


def requests(url: str) -> CountableJob:
    """wrk cannot be given a number of requests, or less than a second, so it is interrupted."""

    def command(portions: int) -> list[str]:
        interrupted = ["timeout", "--foreground", "--preserve-status", "--signal=INT"]
        wrk = ["wrk", "-c100", "-t2", "-d60s", "--timeout=60s", url]
        return _until_idle(url, after=[*interrupted, f"{portions / 10:g}", *wrk])

    def done(_portions: int, output: str) -> WorkDone:
        served = _served(output)
        if served is None or re.search("Non-2xx|Socket errors", output):
            raise CommandError("some of wrk's requests failed", "run it again")
        return WorkDone(served)

    return CountableJob("", "request", command, done)


def _until_idle(url: str, after: Sequence[str] = ()) -> list[str]:
    """Return a command that runs `after`, and then waits until the server has no work left."""
    address = urlsplit(url)
    script = f'"${{@:3}}" || exit; {_ONE_REQUEST}'
    return ["bash", "-c", script, "drain", address.path, str(address.port), *after]


WORKLOAD = Workload(
    "nginx",
    run,
    work,
    programs=("nginx", "wrk"),
    packages=("nginx-light", "wrk"),
    seconds=server.rough_seconds(emulated_start=3),
)
