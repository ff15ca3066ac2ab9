"""The settings of `stack`."""

import re
from typing import Annotated

from pydantic import Field

from ebbtide.common.errors import BadInput
from ebbtide.common.model import Quantity, checked_by
from ebbtide.common.quantities import Requests
from ebbtide.common.settings import Seconds
from ebbtide.pods.settings import RequestSettings
from ebbtide.recommender.tuning import Tuning
from ebbtide.runtime.settings import RuntimeSettings


def _check_http(url: str) -> None:
    if not re.fullmatch(r"https?://[^/@\s]+(/\S*)?", url):
        raise BadInput("must be an http:// or https:// URL without a user")


class StackSettings(Tuning, RequestSettings, RuntimeSettings):
    max_runs: int = Field(default=50, ge=0)
    """Stacks that may run at once; 0 lifts the limit."""
    max_runs_per_namespace: int = Field(default=20, ge=0)
    """Stacks that may run at once in each namespace; 0 lifts the limit."""
    git_timeout: Seconds = Field(default=10, gt=0)
    """How long a git server may stay silent while a branch is looked up."""
    notify_url: Annotated[str, checked_by(_check_http)] | None = Field(default=None, repr=False)
    """Where to send CloudEvents about held plans, failures and drift. It is never logged, as it may hold a secret."""
    workspace_max_cpu: Quantity = "1"
    """The most CPU that sizing asks for on behalf of a run, unless its Stack sets a cap."""
    workspace_max_memory: Quantity = "4Gi"
    """The same for memory."""

    @property
    def most_for_a_run(self) -> Requests:
        return {"cpu": str(self.workspace_max_cpu), "memory": str(self.workspace_max_memory)}
