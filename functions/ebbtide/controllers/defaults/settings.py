"""The settings of `defaults`."""

from ebbtide.pods.settings import RequestSettings
from ebbtide.runtime.settings import RuntimeSettings


class DefaultsSettings(RequestSettings, RuntimeSettings):
    """It has none of its own."""
