"""The settings that the page reads. It shows what the controllers would, so most are theirs."""

from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.pods.settings import RequestSettings
from ebbtide.runtime.settings import HostSettings


class DashboardSettings(SizingSettings, ScratchSettings, RequestSettings, HostSettings):
    """A host passes its own, which include these."""
