"""The settings of `cleanup`."""

from pydantic import Field

from ebbtide.common.settings import Seconds
from ebbtide.runtime.settings import RuntimeSettings


class CleanupSettings(RuntimeSettings):
    cleanup_pages: int = Field(default=100, ge=1)
    """Pages that one invocation of cleanup handles before it goes on through a marker."""
    cleanup_time: Seconds = Field(default=10, gt=0)
    """The time after which it does so in any case."""
    cleanup_lease: Seconds = Field(default=120, ge=1)
    """How long a cleanup pass may give no sign of life before it is taken over."""
