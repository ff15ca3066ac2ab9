"""The Lambda handlers of `workspace`."""

from ebbtide.controllers.workspace import CONTROLLER
from ebbtide.hosts.aws.events import EventHandler

handler = EventHandler(CONTROLLER)
