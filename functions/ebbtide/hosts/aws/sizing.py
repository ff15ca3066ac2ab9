"""The Lambda function of the `sizing` concern."""

from ebbtide.concerns.sizing import FUNCTIONS
from ebbtide.hosts.aws.events import EventHandler

handler = EventHandler(FUNCTIONS)
