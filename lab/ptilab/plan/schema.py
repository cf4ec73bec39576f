"""A plan's keys, as its file has them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from ptilab.errors import InputError, unknown
from ptilab.model import Direction, Firewall, Profile, PtiMode
from ptilab.plan import matrix, switches, values
from ptilab.plan.options import whole_number
from ptilab.virt import cpus

REFUSED = "refused"  # the type of a pydantic error that has its own cause and fix

_Value = TypeVar("_Value")
_Check = Callable[..., object]


def _refusal(error: InputError) -> PydanticCustomError:
    return PydanticCustomError(REFUSED, "{cause}", {"cause": error.cause, "fix": error.fix})


def _placed(check: _Check, paths: bool = False) -> Callable[[object, ValidationInfo], object]:
    """Has pydantic add the key to a check's refusal. A check of `paths` gets the plan's folder."""

    def validate(value: object, info: ValidationInfo) -> object:
        try:
            return check(value, info.context) if paths else check(value)
        except InputError as error:
            raise _refusal(error) from error
        except (OSError, RuntimeError) as error:
            raise _refusal(InputError(str(error), "check the path")) from error

    return validate


def _by(check: _Check, *, paths: bool = False) -> AfterValidator:
    return AfterValidator(_placed(check, paths))


def _one_of(what: str, valid: Iterable[str]) -> AfterValidator:
    return _by(partial(values.one_of, what, valid=tuple(valid)))


def _rounds(given: object) -> str:
    if given != "auto":
        whole_number("it", str(given), 1, matrix.MAX_ROUNDS, other=', or "auto"')
    return str(given)


def _listed(given: object) -> object:
    return given if isinstance(given, list) else [given]


Several = Annotated[list[_Value], BeforeValidator(_listed)]
# One value, or a list of values that each make a configuration.
Axis = Annotated[list[_Value], Field(min_length=1, max_length=64), BeforeValidator(_listed)]
Name = Annotated[str, _by(values.name)]
Line = Annotated[str, Field(max_length=200)]
Command = Annotated[list[str], BeforeValidator(_placed(values.command))]


class Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:  # noqa: ANN401
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                error = unknown("key", key[:80], cls.model_fields)
                if key in PlanFile.model_fields:
                    error = InputError(error.cause, f"move {key} above the plan's first [table]")
                raise _refusal(error)
        return given


class Settings(Table):
    """Of guests: at the top of a plan for all of them, or in one [configurations.NAME]."""

    cpu_model: Axis[Annotated[str, _by(lambda given: str(cpus.parse(given)))]] | None = None
    pti: Axis[Annotated[str, _one_of("PTI mode", PtiMode)]] | None = None
    kernel: Axis[Annotated[str, _by(values.kernel, paths=True)]] | None = None
    image: Axis[Annotated[str, _by(values.image, paths=True)]] | None = None
    clocksource: Axis[Annotated[str, _one_of("clocksource", switches.CLOCKSOURCES)]] | None = None
    audit: Axis[bool] | None = None
    seccomp: Axis[bool] | None = None
    firewall: Axis[Annotated[str, _one_of("firewall", Firewall)]] | None = None
    vcpus: Axis[Annotated[int, Field(ge=1, le=255)]] | None = None
    memory: Axis[Annotated[int, Field(ge=512, le=2**20)]] | None = None

    modules: Annotated[str, _by(lambda *at: str(values.existing(*at)), paths=True)] | None = None
    mitigations_off: Several[Annotated[str, _by(values.mitigation)]] | None = None
    kernel_args: Annotated[Several[str], _by(values.kernel_arguments)] | None = None
    pcid_twin: Annotated[str, _one_of("twin", ("flags", "arguments", "none"))] | None = None


class ContrastTable(Table):
    before: Line
    after: Line
    title: Line = ""
    of: Annotated[str, _one_of("kind of contrast", ("values", "pti-cost"))] = "values"


class MetricTable(Table):
    name: Name
    pattern: Annotated[str, _by(values.pattern)]
    better: Annotated[str, _one_of("direction", Direction)]
    unit: Line = ""


class WorkloadTable(Table):
    command: Command
    setup: Command | None = None
    files: Annotated[Several[str], _by(values.files, paths=True)] = []
    packages: Several[Annotated[str, _by(values.package)]] = []
    metric: MetricTable | None = None
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 600


class PlanFile(Settings):
    summary: Line = ""
    workloads: Axis[str] | None = None
    profile: Annotated[str, _one_of("profile", Profile)] | None = None
    rounds: Annotated[str, BeforeValidator(_placed(_rounds))] | None = None
    margin: Annotated[float, Field(gt=0)] | None = None
    max_slowdown: Annotated[float, Field(ge=0)] | None = None
    explain: bool = False
    host: bool = True
    configurations: dict[Name, Settings] = {}
    contrasts: Annotated[list[ContrastTable], Field(max_length=200)] = []
    workload: Annotated[dict[Name, WorkloadTable], Field(max_length=20)] = {}
