"""The Lambda handlers of `scratch`."""

from ebbtide.controllers.scratch import CONTROLLER
from ebbtide.hosts.aws.events import EventHandler
from ebbtide.hosts.aws.webhook import WebhookHandler

handler = EventHandler(CONTROLLER)
admit = WebhookHandler(CONTROLLER)
