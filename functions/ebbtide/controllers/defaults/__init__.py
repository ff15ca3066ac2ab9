"""The `defaults` controller: burstable requests for Workspaces and pods, at admission."""

from ebbtide.controllers.defaults.settings import DefaultsSettings
from ebbtide.controllers.defaults.webhook import admit
from ebbtide.kube.kinds import POD
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.runtime.admission import Admits, Webhook
from ebbtide.runtime.controller import Controller

CONTROLLER = Controller(
    "defaults",
    DefaultsSettings,
    webhook=Webhook(
        [Admits(WORKSPACE, ["CREATE", "UPDATE"]), Admits(POD, ["CREATE"], names.DEFAULTS_OPT_IN)],
        lambda connect: admit,
    ),
)
