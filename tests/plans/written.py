"""Plans from text, as a user would write them."""

from ptilab.model import Accelerator
from ptilab.plan import planned
from ptilab.plan.options import Options


def plan_of(text, folder, *argv, on=Accelerator.TCG):
    path = folder / "mine.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return shipped(path, *argv, on=on)


def shipped(name, *argv, on=Accelerator.TCG):
    return planned.plan_of(planned.anchored(Options.parse([f"--plan={name}", *argv])), on)


def labels(plan):
    return [each.label for each in plan.configurations]


def pairs(plan):
    return [(each.title, each.before, each.after) for each in plan.comparisons]
