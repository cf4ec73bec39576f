"""Fills a spec from a plan's file. A refusal names the file and the key."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

from ptilab import paths
from ptilab.errors import InputError, unknown
from ptilab.plan.spec import PlanFile, Spec
from ptilab.plan.values import REFUSED
from ptilab.readers.pasted import read_text
from ptilab.text import plain

MAX_BYTES = 256 * 1024

_FORMAT = "`ptilab plans kernel-upgrade` prints a plan to start from"
_KINDS = {
    "string_type": "a string in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a table",
    "model_type": "a table",
}


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(paths.shipped("plans").glob("*.toml"))}


def anchored(given: str) -> str:
    """As --plan takes it from any folder: a shipped plan's name, or else an absolute path."""
    if given in shipped():
        return given
    path = Path(given).expanduser()
    if not path.is_file() and not path.suffix and "/" not in given:
        raise unknown("plan", given, shipped())
    return str(path.absolute())


def spec_of(given: str) -> Spec:
    path = shipped().get(given) or Path(anchored(given))
    # With its suffix, so that a report never takes it for the shipped plan of that name.
    name = given if given in shipped() else plain(path.name if path.suffix else f"./{path.name}")
    return Spec.model_construct(name=name, **dict(_keys(path, name)))


def _keys(path: Path, name: str) -> PlanFile:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{name} is larger than {MAX_BYTES // 1024} KiB", "is it a plan?")
    try:
        return PlanFile.model_validate(_document(path), context=path.absolute().parent)
    except ValidationError as error:
        raise _refusal(name, error) from error
    except (ValueError, RecursionError) as error:
        raise InputError(plain(f"{name} is not valid TOML: {error}"), _FORMAT) from error


def _document(path: Path) -> dict[str, object]:
    """Tidied as pasted text only where it fails as it is: a command may start a line with `>`."""
    tidied = read_text(path)
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig") if path.is_file() else tidied)
    except ValueError:
        return tomllib.loads(tidied)


def _refusal(name: str, faults: ValidationError) -> InputError:
    fault = faults.errors()[0]
    place = fault["loc"]
    key = ".".join(str(part)[:60] for part in place if isinstance(part, str) and part != "[key]")
    if place[:1] == ("contrasts",) and len(place) > 1:
        key = key.replace("contrasts", f"contrasts[{int(place[1]) + 1}]", 1)
    given = repr(fault["input"])[:60]
    if fault["type"] == REFUSED:
        cause, fix = fault["ctx"]["cause"], fault["ctx"]["fix"]
        if (misplaced := fault["ctx"].get("key")) in PlanFile.model_fields:
            fix = f"move {misplaced} above the plan's first [table]"
    elif fault["type"] == "missing":
        cause, fix = "it is missing", "add it"
    elif fault["input"] == []:
        cause, fix = "it is an empty list", "give a value, or leave the key out"
    elif place == ("contrasts",) and fault["type"] == "list_type":
        cause, fix = "it is a list of tables", "head each with [[contrasts]]"
    elif place[:1] == ("workloads",) and isinstance(fault["input"], dict):
        cause, fix = f"it cannot be {given}", "list names here; describe yours in [workload.NAME]"
    else:
        wanted = _KINDS.get(fault["type"])
        cause = f"it cannot be {given}"
        fix = f"give {wanted}" if wanted else fault["msg"].replace("Input should", "it must")
    return InputError(plain(": ".join(filter(None, (name, key, cause)))), plain(fix))
