"""The base of our models, and field types that several kinds use."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from ebbtide.api import names, sources
from ebbtide.api.errors import BadInput
from ebbtide.api.kinds import is_name
from ebbtide.api.nesting import shallow
from ebbtide.api.quantities import parse_quantity
from ebbtide.api.times import parse_duration

T = TypeVar("T")

# Each fault takes pydantic hundreds of times the memory of its value, and more again once it is listed.
_MOST_VALUES, _MOST_PROBLEMS = 100_000, 10_000


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def read(cls, value: object, path: str) -> Self:
        """Validates `value`. The error names each bad field, starting from `path`."""
        try:
            return cls.model_validate(shallow(value, _MOST_VALUES))
        except BadInput as error:
            raise BadInput(f"{path}: {error}".removeprefix(": ")) from None
        except ValidationError as error:
            if error.error_count() > _MOST_PROBLEMS:
                raise BadInput(f"{path}: more than {_MOST_PROBLEMS:,} values are wrong".removeprefix(": ")) from None
            raise BadInput("; ".join(_describe(path, dict(problem)) for problem in error.errors()[:5])) from None


class OpenModel(Model):
    """Part of a Kubernetes type. We check what we read, and the API server checks the rest."""

    model_config = ConfigDict(extra="allow")


class Deliberate(Model):
    """For what leads to deletes. An empty value is more likely a template's slip than a wish for the default."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_empty(cls, given: object) -> object:
        for field, value in given.items() if isinstance(given, dict) else ():
            if value is None or (isinstance(value, str) and not value.replace(",", "").strip()):
                raise BadField(str(field), "is empty; give a value or leave the field out")
        return given


class BadField(BadInput):
    """Raised by a check on a whole model, to blame one field."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(problem)
        self.field = field


def _describe(path: str, problem: dict[str, Any]) -> str:
    cause = problem.get("ctx", {}).get("error")
    parts = [*problem["loc"], *([cause.field] if isinstance(cause, BadField) else [])]
    where = path + "".join(f"[{part}]" if isinstance(part, int) else f".{part[:320]}" for part in parts)
    known = {"extra_forbidden": "unknown field", "missing": "required", "model_type": "must be a mapping"}
    return f"{where.lstrip('.')}: {cause or known.get(problem['type'], problem['msg'])}"


def checked_by(check: Callable[[Any], object]) -> AfterValidator:
    def validate(value: T) -> T:
        check(value)
        return value

    return AfterValidator(validate)


def _or_empty(check: Callable[[str], str]) -> AfterValidator:
    return AfterValidator(lambda text: text and check(text))


def _check_name(text: str) -> None:
    if not is_name(text):
        raise BadInput(f"{text[:80]!r} is not a valid name for an object")


def _check_stack_name(text: str) -> None:
    if not re.fullmatch(r"(\w[-\w.]{0,99}/){0,2}\w[-\w.]{0,99}", text, re.ASCII):
        raise BadInput(f"{text[:80]!r} is not a stack name; use NAME, ORG/NAME or ORG/PROJECT/NAME")


def _check_amount(value: object) -> None:
    if parse_quantity(value) < 0:
        raise BadInput("must not be negative")


def _check_period(text: str) -> None:
    if parse_duration(text) < 1:
        raise BadInput("must be at least 1s")


def check_workspace_name(name: str, path: str = "metadata.name") -> None:
    if len(name) > names.MAX_WORKSPACE_NAME or not name[0].isalpha() or "." in name:
        limit = names.MAX_WORKSPACE_NAME
        raise BadInput(f"{path}: must start with a letter, have no dot and at most {limit} characters")


AnyCase = BeforeValidator(lambda text: text.strip().lower())
Name = Annotated[str, checked_by(_check_name)]
NameOrEmpty = Annotated[str, checked_by(lambda text: text and _check_name(text))]
StackName = Annotated[str, checked_by(_check_stack_name)]
Duration = Annotated[str, checked_by(parse_duration)]
Period = Annotated[str, checked_by(_check_period)]
Quantity = Annotated[Any, checked_by(_check_amount)]
Url = Annotated[str, _or_empty(sources.check_url)]
GitRef = Annotated[str, _or_empty(sources.check_ref)]
Commit = Annotated[str, _or_empty(sources.check_commit)]
Folder = Annotated[str, _or_empty(sources.check_folder)]


class Metadata(OpenModel):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Condition(Model):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: str = ""
    observed_generation: int = 0


class ProjectInfo(Model):
    name: str
    runtime: str
