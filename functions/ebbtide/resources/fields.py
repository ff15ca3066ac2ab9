"""Types of field that several kinds use."""

import re
from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator

from ebbtide.common.errors import BadInput
from ebbtide.common.model import Model, OpenModel, checked_by
from ebbtide.git import urls
from ebbtide.kube.kinds import is_name
from ebbtide.resources import names


def _or_empty(check: Callable[[str], str]) -> AfterValidator:
    return AfterValidator(lambda text: text and check(text))


def _check_name(text: str) -> None:
    if not is_name(text):
        raise BadInput(f"{text[:80]!r} is not a valid name for an object")


def _check_stack_name(text: str) -> None:
    if not re.fullmatch(r"(\w[-\w.]{0,99}/){0,2}\w[-\w.]{0,99}", text, re.ASCII):
        raise BadInput(f"{text[:80]!r} is not a stack name; use NAME, ORG/NAME or ORG/PROJECT/NAME")


def check_workspace_name(name: str, path: str = "metadata.name") -> None:
    if len(name) > names.MAX_WORKSPACE_NAME or not name[0].isalpha() or "." in name:
        limit = names.MAX_WORKSPACE_NAME
        raise BadInput(f"{path}: must start with a letter, have no dot and at most {limit} characters")


Name = Annotated[str, checked_by(_check_name)]
NameOrEmpty = Annotated[str, checked_by(lambda text: text and _check_name(text))]
StackName = Annotated[str, checked_by(_check_stack_name)]
Url = Annotated[str, _or_empty(urls.check_url)]
GitRef = Annotated[str, _or_empty(urls.check_ref)]
Commit = Annotated[str, _or_empty(urls.check_commit)]
Folder = Annotated[str, _or_empty(urls.check_folder)]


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
