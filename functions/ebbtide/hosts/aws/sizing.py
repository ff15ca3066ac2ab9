"""The Lambda handlers of `sizing`."""

from ebbtide.controllers.sizing import CONTROLLER
from ebbtide.hosts.aws.events import EventHandler

handler = EventHandler(CONTROLLER)
