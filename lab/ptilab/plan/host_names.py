"""The hosts that --host and --hosts-file name."""

import re
from collections.abc import Iterable

from ptilab.errors import InputError
from ptilab.plan.options import Options, listed
from ptilab.readers.pasted import name_of, read_text

MAX_HOSTS = 256

# What ssh takes as a destination. A leading dash would make it one of ssh's options.
_DESTINATION = re.compile(r"(?:ssh://)?(?:\w[\w.+-]*@)?[\w\[][\w.:%\[\]-]*", re.ASCII)
_MAX_LENGTH = 100


def given(options: Options) -> list[str]:
    return checked(listed("--host", options.host), options.hosts_file)


def checked(names: Iterable[str], file: str | None) -> list[str]:
    """The names, then the file's, each once."""
    places = dict.fromkeys(names, "")
    if file is not None:
        lines = enumerate(read_text(file).splitlines(), 1)
        found = {
            name: f"{name_of(file)}, line {number}: "
            for number, line in lines
            if (name := line.partition("#")[0].strip())
        }
        if not found:
            raise InputError(f"{name_of(file)} names no host", "list one host a line")
        places |= found
    if len(places) > MAX_HOSTS:
        raise InputError(
            f"that makes {len(places)} hosts, and a run holds at most {MAX_HOSTS}",
            "make several runs, and join them with `ptilab merge`",
        )
    for name, place in places.items():
        if len(name) > _MAX_LENGTH or not _DESTINATION.fullmatch(name):
            raise InputError(
                f"{place}{name[:_MAX_LENGTH]!r} is not a host's name",
                "give one that ssh takes: lab1, root@lab1 or ssh://root@lab1:2222",
            )
    return list(places)


def refuse_idle_options(options: Options) -> None:
    if options.host:
        return
    if options.allow_reboot:
        raise InputError(
            "--allow-reboot needs --host: the lab never reboots the machine that it starts from",
            "name another machine, or use --host-pti both and reboot this one yourself",
        )
    if options.share_rounds or options.ssh_config:
        flag = "--share-rounds" if options.share_rounds else "--ssh-config"
        raise InputError(f"{flag} applies only to other hosts", "add --host, or leave it out")
