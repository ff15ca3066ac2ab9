"""Every setting, for a process that may run any controller."""

from ebbtide.controllers import registry
from ebbtide.hosts.aws.settings import LambdaSettings
from ebbtide.runtime.controller import settings_of
from ebbtide.runtime.settings import HostSettings

AllSettings = settings_of(registry.load_all(), LambdaSettings, HostSettings)
