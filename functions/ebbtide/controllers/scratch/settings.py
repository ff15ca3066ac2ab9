"""The settings of `scratch`."""

from ebbtide.kube.settings import KubeletSettings
from ebbtide.runtime.settings import RuntimeSettings


class ScratchSettings(KubeletSettings, RuntimeSettings):
    """What it does is said by each ScratchPolicy."""
