"""Runs ptilab as its users do. Nothing here knows how the source is laid out."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
TOP = HERE.parents[1]
PLANS_WERE_IN = "/tmp/plans"


def python(*argv, cwd):
    return subprocess.run(
        [sys.executable, *map(str, argv)],
        cwd=cwd,
        env={**os.environ, "COLUMNS": "200"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def ptilab(*argv, cwd):
    return python("-m", "ptilab", *argv, cwd=cwd)


def printed(*argv, cwd):
    done = ptilab(*argv, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def expected(name):
    return json.loads((HERE / "expected" / f"{name}.json").read_text())


def copy_of(name, parent):
    """`ptilab report` writes into its folder."""
    return Path(shutil.copytree(HERE / "folders" / name, parent / name))


def lost(released, found, place=""):
    """The place of each released key or value that `found` lacks. It may have more keys."""
    if isinstance(released, dict) and isinstance(found, dict):
        return [
            each
            for key, value in released.items()
            for each in (
                lost(value, found[key], f"{place}.{key}") if key in found else [f"{place}.{key}"]
            )
        ]
    if isinstance(released, list) and isinstance(found, list) and len(released) == len(found):
        pairs = enumerate(zip(released, found, strict=True))
        return [each for index, pair in pairs for each in lost(*pair, f"{place}[{index}]")]
    return [] if released == found else [f"{place}: {released!r} became {found!r}"]
