"""The lesson as one HTML file, which uses no network."""

import datetime
import os
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from ptilab.errors import InputError
from ptilab.model import Accelerator, Host
from ptilab.store.atomic import write_atomically
from ptilab.teach.blocks import Taught
from ptilab.teach.screen import LETTERS
from ptilab.text import plain


def place(given: str | None) -> Path:
    """Checked before the lesson, since afterwards is too late."""
    path = Path(given or f"handout-{datetime.datetime.now():%Y%m%d-%H%M%S}.html").absolute()
    if path.exists():
        raise InputError(f"{plain(str(path))} exists", "give --handout the name of a new file")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(
            f"cannot write the handout in {plain(str(path.parent))}",
            "give --handout a file in a folder that exists and that you may write to",
        )
    return path


def write(path: Path, host: Host, taught: Sequence[Taught]) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ptilab.teach"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters |= {"kind": lambda block: type(block).__name__, "prose": _prose}
    page = templates.get_template("handout.html.j2").render(
        taught=taught,
        letters=LETTERS,
        date=datetime.date.today().isoformat(),
        cpu=host.facts.cpu_name,
        emulated=host.accelerator is not Accelerator.KVM,
    )
    write_atomically(path, page.encode())
    path.chmod(0o644)  # it is made to be handed out


def _prose(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(plain(text)))))
