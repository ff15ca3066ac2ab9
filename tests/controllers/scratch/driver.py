"""The scratch controller in this process, with a list for its queue."""

from ebbtide.controllers.scratch import CONTROLLER
from ebbtide.controllers.scratch.eviction import decide
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.resources.kinds import SCRATCH_POLICY
from ebbtide.runtime import hints
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher
from ebbtide.runtime.hints import Resync, Wake


class Driver:
    def __init__(self, config, **settings):
        chosen = AllSettings(kubeconfig=str(config), **settings)
        self.context, self.markers = Context(kubeconfig.connect(chosen), chosen), []
        self.dispatch = Dispatcher(self.context, [CONTROLLER], lambda marker, delay: self.markers.append(marker))

    def resync(self):
        """A resync and the passes that follow from it, without waiting for their time. Timers are left out."""
        self.dispatch(Resync().event())
        while self.markers:
            hint = hints.read(marker := self.markers.pop(0))
            if not (isinstance(hint, Wake) and hint.due):
                self.dispatch(marker)

    def reconcile_node(self, node):
        self.dispatch(Wake(decide.NAME, "", node).event())


def set_policy(kube, name, **spec):
    return kube.apply(
        SCRATCH_POLICY.ref("", name), SCRATCH_POLICY.new({"name": name}, spec={"nodeSelector": "*"} | spec)
    )
