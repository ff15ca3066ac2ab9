"""The base of our models, and field types that several kinds use."""

import os
from collections.abc import Callable
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from ebbtide.common.errors import BadInput
from ebbtide.common.nesting import shallow
from ebbtide.common.quantities import parse_quantity, parse_size
from ebbtide.common.times import parse_duration

T = TypeVar("T")

# Each fault takes pydantic hundreds of times the memory of its value, and more again once it is listed.
_MOST_VALUES, _MOST_PROBLEMS = 100_000, 10_000
# Reading the docstrings of fields means parsing their source. On Lambda that lengthens a cold start, and none is shown.
_DESCRIBES = "AWS_LAMBDA_FUNCTION_NAME" not in os.environ


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, use_attribute_docstrings=_DESCRIBES, defer_build=True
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


class StrictModel(Model):
    """For what leads to deletes. An empty value is more likely a template's slip than a request for the default."""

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


def _check_amount(value: object) -> None:
    if parse_quantity(value) < 0:
        raise BadInput("must not be negative")


def _check_period(text: str) -> None:
    if parse_duration(text) < 1:
        raise BadInput("must be at least 1s")


AnyCase = BeforeValidator(lambda text: text.strip().lower())
Duration = Annotated[str, checked_by(parse_duration)]
Period = Annotated[str, checked_by(_check_period)]
Quantity = Annotated[Any, checked_by(_check_amount)]
Size = Annotated[Any, checked_by(parse_size)]
