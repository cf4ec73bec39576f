"""Progress on standard error. Nothing here redraws while a measurement runs."""

import contextlib
import sys
import time
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from ptilab.model import Accelerator, Host, Severity
from ptilab.text import duration
from ptilab.virt.image import cache
from ptilab.virt.image.cache import Layer


def say(message: str) -> None:
    """In one write, so that the lines of several hosts never run into each other."""
    sys.stderr.write(f"{message}\n")
    sys.stderr.flush()


def describe(host: Host) -> None:
    """How guests run here, and what will make them noisy."""
    how = "on KVM" if host.accelerator is Accelerator.KVM else "under emulation (TCG)"
    say(f"Guests run {how}: {host.accelerator_reason}")
    for finding in host.findings:
        if finding.severity is Severity.WARNING and finding.topic != "accelerator":
            say(f"warning: {finding.message}")


def build(layers: Sequence[Layer]) -> None:
    """Build the layers that `cache.missing` named, a line each."""
    if layers:
        say(f"Building the guest image in {cache.directory()}; later runs reuse it.")
    for number, layer in enumerate(layers, 1):
        with _step(f"  [{number}/{len(layers)}] {layer.activity}"):
            cache.build(layer)


@contextlib.contextmanager
def _step(title: str) -> Iterator[None]:
    started = time.monotonic()
    console = Console(stderr=True)
    if console.is_interactive:
        columns = (TextColumn("{task.description}", markup=False), SpinnerColumn())
        with Progress(*columns, TimeElapsedColumn(), console=console, transient=True) as display:
            display.add_task(title)
            yield
        say(f"{title}: {duration(time.monotonic() - started)}")
    else:
        say(f"{title} ...")
        yield
        say(f"        done in {duration(time.monotonic() - started)}")
