"""The Lambda handlers of `stack`."""

from ebbtide.controllers.stack import CONTROLLER
from ebbtide.hosts.aws.events import EventHandler

handler = EventHandler(CONTROLLER)
