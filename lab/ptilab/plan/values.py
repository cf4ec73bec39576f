"""The values that a plan's keys may take. Each check raises `InputError`, or returns the value."""

import re
from collections.abc import Iterable
from pathlib import Path

from ptilab import process
from ptilab.errors import InputError, unknown
from ptilab.plan import switches
from ptilab.virt.image import cloud, own_kernel

MAX_FILES_MIB = 256  # of one workload; they are copied into the guest's memory
MAX_KERNEL_ARGUMENTS = 1500  # characters; x86 takes 2048, and the lab adds its own

_NAME = re.compile(r"\w[\w.+-]{0,59}")
_PACKAGE = re.compile(r"[a-z0-9][a-z0-9.+-]{1,99}")
# No quote, space or `$`: an argument also passes through a cloud image's GRUB.
_ARGUMENT = re.compile(r"\w[\w.,:=/+@!^-]*", re.ASCII)
# Which of these beats `pti=` differs between kernels, so only the lab writes them.
_OWN_KEYS = {
    "pti=": "pti",
    "nopti": "pti",
    "mitigations=off": "mitigations_off",
    "clocksource=": "clocksource",
    "audit=": "audit",
}
_RESERVED = ("init=", "rdinit=", "root=", "console=", "panic=")


def name(given: str) -> str:
    if not _NAME.fullmatch(given):
        raise InputError(
            f"{given[:80]!r} cannot be a name", "use up to 60 letters, digits and . _ + -"
        )
    return given


def one_of(what: str, given: str, valid: Iterable[str]) -> str:
    """In any letter case, and with - for _."""
    spellings = {each.replace("_", "-"): each for each in map(str, valid)}
    found = spellings.get(given.strip().lower().replace("_", "-"))
    if found is None:
        raise unknown(what, given, spellings.values())
    return found


def mitigation(given: str) -> str:
    if given.strip().lower() in ("pti", "kpti", "meltdown"):
        raise InputError("PTI has a key of its own", 'write pti = "off"')
    return one_of("mitigation", given, [*switches.MITIGATIONS, switches.ALL])


def kernel_arguments(given: Iterable[str]) -> list[str]:
    words = [word for each in given for word in each.split()]
    for word in words:
        if not _ARGUMENT.fullmatch(word):
            raise InputError(
                f"{word[:80]!r} cannot be a kernel argument", "use letters, digits and _.,:=/+@!^-"
            )
        for start, key in _OWN_KEYS.items():
            if word.startswith(start):
                raise InputError(f"{word} would bypass the lab's checks", f"use the key {key}")
        if word.startswith(_RESERVED):
            raise InputError(f"the lab sets {word.partition('=')[0]}= itself", "leave it out")
    if len(" ".join(words)) > MAX_KERNEL_ARGUMENTS:
        raise InputError(f"they exceed {MAX_KERNEL_ARGUMENTS} characters", "give fewer")
    return words


def package(given: str) -> str:
    if not _PACKAGE.fullmatch(given):
        raise InputError(f"{given[:80]!r} is no Debian package name", "give one name a string")
    return given


def existing(given: str, folder: Path) -> Path:
    """Relative to the plan's own folder."""
    path = (folder / Path(given).expanduser()).absolute() if given.isprintable() else None
    if not given or path is None:
        raise InputError(f"{given[:80]!r} is not a path", "name a file")
    if not (path.is_file() or path.is_dir()):
        near = unknown("", path.name, (each.name for each in path.parent.glob("*"))).fix
        raise InputError(f"{path} does not exist", near if "?" in near else "check the path")
    return path


def kernel(given: str, folder: Path) -> str:
    """A Debian package by its name, or else the absolute path of a file."""
    packaged = given.startswith("linux-image-") and not given.endswith(".deb")
    if packaged and not (folder / given).exists():
        return package(given)
    if "/" not in given and not given.endswith(".deb") and not (folder / given).is_file():
        raise InputError(
            f"{given[:80]!r} is neither a Debian kernel package nor a file",
            "name one such as linux-image-6.12-cloud-amd64, a .deb or a bzImage",
        )
    path = _file(given, folder)
    own_kernel.check(path, None)
    return str(path)


def image(given: str, folder: Path) -> str:
    path = _file(given, folder)
    if process.which("qemu-img"):  # where it is missing, the check of the host says so
        cloud.check(path)
    return str(path)


def files(given: Iterable[str], folder: Path) -> list[str]:
    paths = [existing(each, folder) for each in given]
    paths = [path.resolve() if path.name in ("", "..") else path for path in paths]
    if len({path.name for path in paths}) < len(paths):
        raise InputError("two of them have the same name", "name the folders that hold them")
    size = 0
    for path in paths:
        for each in path.rglob("*") if path.is_dir() else [path.resolve()]:
            size += max(each.lstat().st_size, 4096)
            if size > MAX_FILES_MIB * 2**20:
                raise InputError(
                    f"they hold more than {MAX_FILES_MIB} MiB", "have `setup` generate the data"
                )
    return list(map(str, paths))


def command(given: object) -> object:
    """A string is a line for the guest's shell; a list is a program and its arguments."""
    words = given if isinstance(given, list) else [given]
    if not words or any(isinstance(each, str) and "\0" in each for each in words):
        raise InputError("it is empty, or holds a NUL", "give a command")
    if isinstance(words[0], str) and not words[0].strip():
        raise InputError("it is empty", "give a command")
    return ["bash", "-ec", given] if isinstance(given, str) else given


def pattern(given: str) -> str:
    fix = r"put the number alone in parentheses, as in 'ops/s: ([\d.]+)'"
    try:
        groups = re.compile(given).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"it is not a regular expression: {error}", fix) from error
    if groups != 1:
        raise InputError(f"it has {groups} groups, not one", fix)
    return given


def _file(given: str, folder: Path) -> Path:
    path = existing(given, folder)
    if path.is_dir():
        raise InputError(f"{path} is a folder", "name a file")
    return path
