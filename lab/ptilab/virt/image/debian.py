"""Layers that come from Debian's archive, through mmdebstrap."""

import contextlib
import difflib
import os
import re
import shlex
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ptilab import paths, process
from ptilab.errors import CommandError, InputError
from ptilab.virt import namespaces
from ptilab.virt.image import disks
from ptilab.virt.image.cache import Layer

SUITE = "bookworm"
EXTRA_PACKAGES = "extra-packages"  # a file beside root.tar

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
SIGNING_KEY = "B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8"  # of SUITE's archive
KEYRING_FIX = (
    "install debian-archive-keyring 2023.3 or later; Debian's own .deb also installs on Ubuntu"
)

_IMAGES = paths.shipped("images")
# What mmdebstrap or apt may say, and the fix for it. The first match counts.
_FAULTS = (
    ("No space left on device|enough free space", "free 3 GB in /var/tmp and in the cache"),
    ("NO_PUBKEY|Missing key|EXPKEYSIG|keyring .* does not exist", KEYRING_FIX),
    ("not valid yet", "set this host's clock"),
    (
        "unshare|new[ug]idmap|/etc/sub[ug]id",
        "run `ptilab doctor`, which says why this user cannot have a user namespace",
    ),
    (
        "Failed to fetch|resolv|Release file",
        "check the network; PTILAB_MIRROR=URL picks another Debian mirror",
    ),
)


def bootstrap(extra_packages: Iterable[str] = ()) -> Layer:
    """`root.tar`: Debian with the lab's packages, not yet provisioned."""
    listed = (_IMAGES / "packages.txt").read_text().splitlines()
    packages = {line for line in map(str.strip, listed) if line and not line.startswith("#")}
    extra = sorted(set(extra_packages))
    include = ",".join(sorted(packages.union(extra)))
    dpkg_options = _IMAGES / "build/dpkg.cfg"

    def build(folder: Path) -> None:
        # Options go as text: in its user namespace mmdebstrap cannot read a private home.
        options = [f"--dpkgopt={line}" for line in dpkg_options.read_text().splitlines()]
        options += ["--variant=minbase", f"--include={include}"]
        with naming_unknown(extra):
            _mmdebstrap(options, folder / "root.tar")
        (folder / EXTRA_PACKAGES).write_text(" ".join(extra))

    return Layer("debian", "Installing Debian", (SUITE, include, dpkg_options), build)


def download(packages: Iterable[str], folder: Path) -> None:
    """Fetch the packages' .deb files, without what they depend on."""
    _mmdebstrap(
        [
            "--variant=custom",
            "--skip=update,cleanup",
            f"--setup-hook={(_IMAGES / 'build/download.sh').read_text()}",
            f"--setup-hook=sync-out /debs {shlex.quote(str(folder))}",
        ],
        Path(os.devnull),
        PTILAB_PACKAGES=" ".join(packages),
    )


@contextlib.contextmanager
def naming_unknown(packages: Collection[str]) -> Iterator[None]:
    """Where a download fails for a misspelt package, say so, with the archive's nearest names."""
    try:
        yield
    except CommandError:
        with tempfile.TemporaryDirectory() as folder, contextlib.suppress(CommandError):
            if packages:
                download([], Path(folder))  # lists the archive's names instead
                names = set(Path(folder, "names").read_text().split())
                for package in sorted(set(packages) - names) if names else ():
                    near = " or ".join(difflib.get_close_matches(package, names))
                    raise InputError(
                        f"Debian {SUITE} has no package {package!r}",
                        f"did you mean {near}?" if near else "check its name",
                    ) from None
        raise


def unpack(deb: Path, folder: Path) -> None:
    disks.run(["dpkg-deb", "--extract", deb, folder], fix=f"check that {deb.name} is whole")


def _mmdebstrap(options: list[str], target: Path, **env: str) -> None:
    mirrors = os.environ.get("PTILAB_MIRROR", "").split()
    # Named, as mmdebstrap finds the keyring by itself only on Debian or where gpg is installed.
    argv = ["mmdebstrap", "--mode=unshare", "--architectures=amd64", f"--keyring={KEYRING}"]
    done = process.run(
        namespaces.permitted([*argv, *options, SUITE, target, *mirrors]),
        env=process.system_env(TMPDIR="/var/tmp", **env),
    )
    if done.returncode:
        raise _failure(done)


def _failure(done: process.Completed) -> CommandError:
    """Its last lines are about clearing up; the cause is further up."""
    said = [line.strip() for line in (done.text + done.error_text).splitlines()]
    said = [line for line in said if not line.startswith("I: ")]
    for pattern, fix in _FAULTS:
        if line := next((line for line in said if re.search(pattern, line)), None):
            return CommandError(f"mmdebstrap failed: {line[:400]}", fix)
    errors = " | ".join([line for line in said if line.startswith("E: ")][:3])
    return CommandError(
        f"mmdebstrap failed: {errors[:600] or done.last_words()}", "run `ptilab doctor`"
    )
