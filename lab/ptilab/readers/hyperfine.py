"""Reads hyperfine's --export-json. Each command is a variant, and each of its times a run."""

import re
from typing import Annotated

from pydantic import BaseModel, Field

from ptilab.errors import InputError
from ptilab.model import Measurement
from ptilab.readers.runs import MAX_RUNS, cost, each_run, json_objects, unusable, validated

MARK = re.compile(r'"results"\s*:\s*\[(?s:.{0,400}?)"(?:command|mean|times)"')

_Seconds = Annotated[float, Field(ge=0, le=1e12)]


class _Command(BaseModel):
    command: str = ""
    mean: _Seconds | None = None
    times: list[_Seconds] = Field([], max_length=MAX_RUNS)
    exit_codes: list[int | None] = []


class _Export(BaseModel):
    results: list[_Command]


def read(text: str) -> list[Measurement]:
    commands: list[_Command | InputError] = []
    for export in json_objects(text, "results"):
        try:
            commands += validated(_Export, export).results
        except InputError as error:
            commands.append(error)
    return each_run("hyperfine", commands, _measure)


def _measure(result: _Command | InputError) -> list[Measurement]:
    if isinstance(result, InputError):
        raise result
    # Its user and system times are means over the runs, which no interval can rest on.
    times = result.times or [result.mean or 0]
    if not all(times):
        raise unusable(f"no time elapsed in a run of {result.command!r}")
    failures = sum(code != 0 for code in result.exit_codes)
    cause = f"{result.command!r} failed in {failures} of {len(times)} runs"
    if failures == len(times):
        raise unusable(cause)
    return [
        Measurement(
            "hyperfine",
            result.command,
            (cost("real_seconds", seconds, "s"),),
            "real_seconds",
            {"command": result.command},
            (cause,) if failures else (),
        )
        for seconds in times
    ]
