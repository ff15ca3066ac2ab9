"""The Lambda handlers of `cleanup`."""

from ebbtide.controllers.cleanup import CONTROLLER
from ebbtide.hosts.aws.events import EventHandler

handler = EventHandler(CONTROLLER)
