"""What boots: a kernel with its modules, or the user's cloud image, and further arguments.

The lab builds these into the image, and `factors.check` holds the guest's release and command
line against them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

from ptilab import process
from ptilab.errors import InputError
from ptilab.model import Configuration
from ptilab.plan import factors, values
from ptilab.plan.factors.base import Booted, Factor, mismatch
from ptilab.virt import cpus
from ptilab.virt.image import cloud, kernel, own_kernel

MAX_ARGUMENTS = 1500  # characters; x86 takes 2048, and the lab adds its own

# No quote, space or `$`: an argument also passes through a cloud image's GRUB.
_ARGUMENT = re.compile(r"\w[\w.,:=/+@!^-]*", re.ASCII)
_SUITE = re.compile(r"[a-z]+(-[a-z]+)*")
_RESERVED = ("init=", "rdinit=", "root=", "console=", "panic=")


def _kernel(given: str, folder: Path) -> str:
    """Return a Debian package as PACKAGE or PACKAGE/SUITE, or else the absolute path of a file."""
    packaged = given.startswith("linux-image-") and not given.endswith(".deb")
    if packaged and not (folder / given).exists():
        package, slash, suite = given.partition("/")
        if slash and not _SUITE.fullmatch(suite):
            raise InputError(
                f"{given[:80]!r} is not a file, and {suite[:40]!r} cannot be a Debian suite",
                f"write PACKAGE/SUITE, such as {kernel.DEFAULT}/trixie-backports",
            )
        return values.package(package) + slash + suite
    if "/" not in given and not given.endswith(".deb") and not (folder / given).is_file():
        raise InputError(
            f"{given[:80]!r} is neither a Debian kernel package nor a file",
            "name one such as linux-image-6.12-cloud-amd64, a .deb or a bzImage",
        )
    path = values.file(given, folder)
    own_kernel.check(path, None)
    return str(path)


def image_path(given: str, folder: Path) -> str:
    path = values.file(given, folder)
    if process.which("qemu-img"):  # where it is missing, the check of the host says so
        cloud.check(path)
    return str(path)


def _arguments(given: Iterable[str]) -> list[str]:
    words = [word for text in given for word in text.split()]
    for word in words:
        if not _ARGUMENT.fullmatch(word):
            raise InputError(
                f"{word[:80]!r} cannot be a kernel argument", "use letters, digits and _.,:=/+@!^-"
            )
        for key, factor in factors.known().items():
            if word.startswith(factor.owns):
                raise InputError(f"{word} would bypass the lab's checks", f"use the key {key}")
        if word.startswith(_RESERVED):
            raise InputError(f"the lab sets {word.partition('=')[0]}= itself", "leave it out")
    if len(" ".join(words)) > MAX_ARGUMENTS:
        raise InputError(f"they exceed {MAX_ARGUMENTS} characters", "give fewer")
    return words


class Kernel(Factor):
    key = "kernel"
    accepts = Annotated[str, values.by(_kernel, paths=True)]

    def word(self, value: str) -> str:
        name = Path(value).name if Path(value).is_absolute() else value.replace("/", "-")
        return name.removeprefix("linux-image-").removesuffix(".deb")


class Modules(Factor):
    key = "modules"
    accepts = Annotated[str, values.by(lambda *at: str(values.existing(*at)), paths=True)]
    axis = False

    def refuse(self, asked: Configuration) -> None:
        if not asked.kernel_file:
            raise InputError("modules go with a kernel file", "leave modules out")
        own_kernel.check(asked.kernel_file, Path(asked.modules or ""))


class CloudImage(Factor):
    key = "image"
    accepts = Annotated[str, values.by(image_path, paths=True)]

    def word(self, value: str) -> str:
        return Path(value).name.removesuffix(".qcow2")

    def refuse(self, asked: Configuration) -> None:
        if asked.kernel:
            raise InputError("an image boots its own kernel", "give either image or kernel")

    def check(self, value: str, guest: Booted) -> Iterator[str]:
        yield (
            f"The image is {guest.record.image_userland}, and a plan's own workloads run its "
            f"programs. The lab's workloads run those of {guest.facts.userland}."
        )


class Arguments(Factor):
    key = "kernel_args"
    accepts = Annotated[values.Several[str], values.by(_arguments)]
    axis = False

    def stored(self, given: Sequence[str]) -> tuple[str, ...]:
        return tuple(given)

    def arguments(self, value: Sequence[str]) -> Sequence[str]:
        return value

    def check(self, value: Sequence[str], guest: Booted) -> None:
        for flag in cpus.PCID_FLAGS:
            if f"no{flag}" in value and flag in guest.facts.flags:
                raise mismatch(f"the guest uses {flag}, though it was booted with no{flag}")
