"""The Lambda handlers of `defaults`."""

from ebbtide.controllers.defaults import CONTROLLER
from ebbtide.hosts.aws.webhook import WebhookHandler

handler = WebhookHandler(CONTROLLER)
