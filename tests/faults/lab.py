"""A cluster with all that the life cycles need. It serves one schedule at a time."""

import itertools
import signal
import threading
from contextlib import ExitStack, contextmanager
from functools import cached_property
from unittest.mock import patch

from ebbtide.controllers.cleanup.copies import sealing
from ebbtide.dev import processes, tools
from ebbtide.dev.cluster import Cluster
from ebbtide.hosts.serve import admitting
from ebbtide.hosts.settings import AllSettings
from ebbtide.install import installer, manifests
from ebbtide.kube import kinds, kubeconfig
from ebbtide.kube.kinds import CLUSTER_ROLE, CONFIG_MAP, WEBHOOK
from ebbtide.resources import names
from ebbtide.resources.kinds import (
    CHECKPOINT,
    CLEANUP_POLICY,
    POD_METRICS,
    SCRATCH_POLICY,
    SCRATCH_PRESSURE,
    STACK,
    STACK_PLAN,
    UPDATE,
    VPA,
    WORKSPACE,
)
from tests.controllers.sizing.fleet import DEFINITIONS, DEPLOYMENT
from tests.faults.mirror import PREFIX, Mirror
from tests.support import git
from tests.support.litter import SEE_ALL
from tests.support.proxy import Proxy
from tests.support.world import Site

#: Owners come before what they own, and the Node before its pods.
KINDS = (
    *(STACK, WORKSPACE, UPDATE, STACK_PLAN, kinds.NODE, kinds.STATEFUL_SET, kinds.POD, kinds.SECRET),
    *(kinds.SERVICE, kinds.SERVICE_ACCOUNT, kinds.ROLE, kinds.ROLE_BINDING, CONFIG_MAP),
    *(CLEANUP_POLICY, SCRATCH_POLICY, SCRATCH_PRESSURE, VPA, CHECKPOINT, POD_METRICS, DEPLOYMENT),
)
_CONTROLLERS = ("garbage-collector", "statefulset", "clusterrole-aggregation")
_FLAGS = {
    "etcd": ["--unsafe-no-fsync"],
    "kube-apiserver": ["--enable-priority-and-fairness=false", "--disable-admission-plugins=ServiceAccount"],
    "kube-controller-manager": [f"--controllers={','.join(f'{name}-controller' for name in _CONTROLLERS)}"],
}
# Requests come one at a time, so Go would only spin on further cores.
_THRIFTY = {"GOMAXPROCS": "1", "GOGC": "400"}
_CLEANUP_RIGHTS = CLUSTER_ROLE.new(
    {"name": "litter", "labels": {names.CLEANUP_RIGHTS: "true"}},
    rules=[{"apiGroups": [""], "resources": ["configmaps", "pods"], "verbs": ["get", "list", "delete"]}, SEE_ALL],
)


class _Cluster(Cluster):
    def _start(self, name, *flags):
        start = processes.start
        with patch.object(processes, "start", lambda argv, log, env: start(argv, log, env | _THRIFTY)):
            super()._start(name, *flags)


class Lab:
    def __init__(self, site, parts):
        self.site, self.folder, self._parts = site, site.cluster.folder, parts
        self.proxy = parts.enter_context(Proxy(site.cluster, self.folder / "proxied", site.token))
        self.connection = kubeconfig.find_cluster(AllSettings(kubeconfig=str(self.proxy.kubeconfig)))[0]
        self.namespaces = (f"{PREFIX}{number:05}" for number in itertools.count())
        self.mirror, stop = Mirror(site.admin, KINDS), threading.Event()
        self.mirror.start(stop)
        parts.callback(stop.set)

    @cached_property
    def repository(self):
        """It has the commits `first` and `second`."""
        repository = self._parts.enter_context(git.daemon(self.folder))("project")
        repository.first, repository.second = repository.commit({}), repository.commit({"main.tf": ""})
        return repository

    @cached_property
    def webhook(self):
        """For the namespaces that opt in to defaults."""
        certificate = self.site.cluster.ca_file
        tls = {"tls_cert": str(certificate), "tls_key": str(certificate.with_suffix(".key"))}
        url = self._parts.enter_context(admitting(AllSettings(concerns="defaults", port=0, **tls)))
        [(_, hooks)] = manifests.webhook(f"{url}/admit", certificate.read_bytes())
        only = {"namespaceSelector": {"matchLabels": {names.DEFAULTS_OPT_IN: "enabled"}}, "timeoutSeconds": 30}
        hooks["webhooks"] = [hook | only for hook in hooks["webhooks"]]
        installer.apply(self.site.admin, [(WEBHOOK, hooks)])
        return url

    def hold_controllers(self, held):
        self.mirror.controllers_lag = held
        self.site.cluster.processes["kube-controller-manager"].send_signal(signal.SIGSTOP if held else signal.SIGCONT)

    def stop_api_server(self):
        # The controller manager too, as it would back off for up to a minute.
        for name in ("kube-apiserver", "kube-controller-manager"):
            (process := self.site.cluster.processes.pop(name)).kill()
            process.wait()

    def start_api_server(self):
        self.site.cluster.start_api_server()
        self.site.cluster._start_controller_manager()


@contextmanager
def new_lab(folder):
    cluster = _Cluster(folder, tools.fetch(), _FLAGS)
    with cluster.running([*DEFINITIONS, (CLUSTER_ROLE, _CLEANUP_RIGHTS)]) as admin, ExitStack() as parts:
        sealing.read_key(admin, manifests.HOME, may_make=True)  # Or the first schedule would differ from the rest.
        yield Lab(Site(cluster, admin), parts)
