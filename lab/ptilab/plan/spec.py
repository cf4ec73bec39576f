"""What a user asks for, with the keys of a plan's file. Options fill in the same keys."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, create_model

from ptilab.model import Profile
from ptilab.plan import factors, values
from ptilab.plan.options import whole_number
from ptilab.plan.own_workload import WorkloadTable
from ptilab.plan.values import Axis, Line, Name, Table

MAX_ROUNDS = 1000
AUTO = "auto"
WITHOUT_FILE = "default"  # the name of a plan that options alone describe


def rounds(what: str, given: object) -> str:
    text = str(given).strip().lower()
    return text if text == AUTO else str(whole_number(what, text, 1, MAX_ROUNDS, other=", or auto"))


if TYPE_CHECKING:
    _Factors = Table
else:
    _FIELDS = {key: (factor.field() | None, None) for key, factor in factors.known().items()}
    _Factors = create_model("_Factors", __base__=Table, **_FIELDS)


class Settings(_Factors):
    """Of guests: at the top of a plan for all of them, or in one [configurations.NAME]."""

    pcid_twin: Annotated[str, values.one_of("twin", ("flags", "arguments", "none"))] | None = None

    def given(self) -> dict[str, Any]:
        found = {key: getattr(self, key) for key in Settings.model_fields}
        return {key: value for key, value in found.items() if value is not None}


class ContrastTable(Table):
    before: Line
    after: Line
    title: Line = ""
    of: Annotated[str, values.one_of("kind of contrast", ("values", "pti-cost"))] = "values"


class PlanFile(Settings):
    summary: Line = ""
    workloads: Axis[str] | None = None
    profile: Annotated[str, values.one_of("profile", Profile)] = Profile.QUICK
    rounds: Annotated[str, BeforeValidator(values.placed(lambda n: rounds("it", n)))] | None = None
    time_budget: Annotated[float, Field(gt=0)] | None = None  # minutes
    margin: Annotated[float, Field(gt=0)] = 2
    max_slowdown: Annotated[float, Field(ge=0)] | None = None
    must_settle: bool = False
    one_at_a_time: bool = False
    control: bool = False
    explain: bool = False
    host: bool = True
    configurations: dict[Name, Settings] = {}
    contrasts: Annotated[list[ContrastTable], Field(max_length=200)] = []
    workload: Annotated[dict[Name, WorkloadTable], Field(max_length=20)] = {}


class Spec(PlanFile):
    """With what no file can say."""

    name: str = WITHOUT_FILE  # as reports give it
    kernel_config: str | None = None  # its text
    host_pti: str | None = None
    cpus: tuple[int, ...] = ()

    @property
    def has_file(self) -> bool:
        return self.name != WITHOUT_FILE

    def at(self, key: str) -> values.Place:
        """A block in which a refusal gets the file's name and this key."""
        return values.Place(f"{self.name}: {key}: " if self.has_file else "")
