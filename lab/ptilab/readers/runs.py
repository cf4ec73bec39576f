"""What the readers share: a text holds runs, and one bad run does not spoil the rest."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ptilab.errors import InputError
from ptilab.model import Direction, Measurement, Metric

_Run = TypeVar("_Run")
_Model = TypeVar("_Model", bound=BaseModel)

MAX_RUNS = 100_000

_OBJECT = re.compile(r'\{\s{0,200}"')
_MAX_BROKEN_OBJECTS = 200
_MAX_NAMED = 10


class UnusableRunError(InputError):
    """The output is whole, and shows that the run measured nothing."""


def rate(name: str, value: float, unit: str) -> Metric:
    return Metric(name, value, unit, Direction.HIGHER)


def cost(name: str, value: float, unit: str) -> Metric:
    return Metric(name, value, unit, Direction.LOWER)


def cut_off(tool: str) -> InputError:
    return InputError(
        f"{tool}'s output ends before its result",
        f"give all of the output; if {tool} failed, mend that and run it again",
    )


def unusable(cause: str) -> InputError:
    return UnusableRunError(cause, "mend the benchmark and run it again: this run measured nothing")


def too_many_runs() -> InputError:
    return InputError(f"there are more than {MAX_RUNS} runs", "give fewer")


def each_run(
    tool: str, runs: Iterable[_Run], read: Callable[[_Run], Iterable[Measurement]]
) -> list[Measurement]:
    """The usable runs, with a warning for each other one; an error if none is usable."""
    found: list[Measurement] = []
    faults: list[tuple[int, InputError]] = []
    for position, run in enumerate(runs, 1):
        if position > MAX_RUNS:
            raise too_many_runs()
        try:
            found += read(run)
        except InputError as error:
            faults.append((position, error))
    if not found:
        raise faults[0][1] if faults else cut_off(tool)
    left_out = [f"run {position} is left out: {error.cause}" for position, error in faults]
    if len(left_out) > _MAX_NAMED:
        left_out[_MAX_NAMED:] = [f"{len(left_out) - _MAX_NAMED} more runs are left out"]
    return warned(found, left_out)


def warned(found: list[Measurement], warnings: Iterable[str]) -> list[Measurement]:
    """The first measurement carries what is to be said of the whole text."""
    return [replace(each, warnings=(*each.warnings, *warnings)) for each in found[:1]] + found[1:]


def json_objects(text: str, key: str) -> Iterator[object]:
    """Each JSON object with `key` among other text, or the error of one that is broken."""
    decoder, position, broken = json.JSONDecoder(strict=False), 0, 0
    while opening := _OBJECT.search(text, position):
        try:
            document, position = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError) as error:
            broken += 1
            if broken > _MAX_BROKEN_OBJECTS:
                raise InputError("too much of the JSON is broken", "give it unedited") from None
            position = max(getattr(error, "pos", 0), opening.end())
            if f'"{key}"' in text[opening.start() : position + len(key) + 2]:
                line = text.count("\n", 0, position) + 1
                yield InputError(
                    f"the JSON is cut off or damaged at line {line}",
                    "give the whole file, unedited",
                )
        else:
            if key in document:
                yield document


def validated(model: type[_Model], document: object) -> _Model:
    """One result of `json_objects`, checked against the tool's schema."""
    if isinstance(document, InputError):
        raise document
    try:
        return model.model_validate(document)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(
            f"the JSON has a bad {place!r}: {fault['msg']}", "give the whole file, unedited"
        ) from None
