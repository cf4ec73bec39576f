"""Checks of single values in a spec. Each raises `InputError`, or returns the value."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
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
from ptilab.text import plain

REFUSED = "refused"  # the type of a pydantic error that has its own cause and fix

_NAME = re.compile(r"\w[\w.+-]{0,59}")
_PACKAGE = re.compile(r"[a-z0-9][a-z0-9.+-]{1,99}")

_Value = TypeVar("_Value")
_Check = Callable[..., object]


def refusal(error: InputError) -> PydanticCustomError:
    return PydanticCustomError(REFUSED, "{cause}", {"cause": error.cause, "fix": error.fix})


def placed(check: _Check, paths: bool = False) -> Callable[[object, ValidationInfo], object]:
    """Has pydantic add the key to a check's refusal. A check of `paths` gets the plan's folder."""

    def validate(value: object, info: ValidationInfo) -> object:
        try:
            return check(value, info.context) if paths else check(value)
        except InputError as error:
            raise refusal(error) from error
        except (OSError, RuntimeError) as error:
            raise refusal(InputError(str(error), "check the path")) from error

    return validate


def by(check: _Check, *, paths: bool = False) -> AfterValidator:
    return AfterValidator(placed(check, paths))


def spelt(what: str, given: str, valid: Iterable[str]) -> str:
    """One of `valid`, in any letter case, and with - for _."""
    spellings = {each.replace("_", "-"): each for each in map(str, valid)}
    found = spellings.get(given.strip().lower().replace("_", "-"))
    if found is None:
        raise unknown(what, given, spellings.values())
    return found


def one_of(what: str, valid: Iterable[str]) -> AfterValidator:
    names = tuple(valid)
    return by(lambda given: spelt(what, given, names))


def _name(given: str) -> str:
    if not _NAME.fullmatch(given):
        raise InputError(
            f"{given[:80]!r} cannot be a name", "use up to 60 letters, digits and . _ + -"
        )
    return given


def _listed(given: object) -> object:
    return given if isinstance(given, list) else [given]


Several = Annotated[list[_Value], BeforeValidator(_listed)]
# One value, or a list of values that each make a configuration.
Axis = Annotated[list[_Value], Field(min_length=1, max_length=64), BeforeValidator(_listed)]
Name = Annotated[str, by(_name)]
Line = Annotated[str, Field(max_length=200)]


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


def file(given: str, folder: Path) -> Path:
    path = existing(given, folder)
    if path.is_dir():
        raise InputError(f"{path} is a folder", "name a file")
    return path


class Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:  # noqa: ANN401
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                error = unknown("key", key[:80], cls.model_fields)
                details = {"cause": error.cause, "fix": error.fix, "key": key}
                raise PydanticCustomError(REFUSED, "{cause}", details)
        return given


@dataclass(frozen=True)
class Place:
    """A block that puts `prefix` before the cause of a refusal."""

    prefix: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, InputError):
            raise InputError(plain(self.prefix + error.cause), error.fix) from error
