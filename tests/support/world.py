"""One test's namespace in a real cluster, with a repository and Stacks that run the probe project."""

import uuid
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from ebbtide.dev import tools
from ebbtide.dev.cluster import CONTROLLERS, Cluster, write_kubeconfig
from ebbtide.install import manifests
from ebbtide.kube import conditions
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import CRD, EVENT, NAMESPACE, POD, SECRET, SERVICE_ACCOUNT, STATEFUL_SET
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import dig, encode_data, is_observed
from ebbtide.resources import names
from ebbtide.resources.kinds import CLEANUP_POLICY, STACK, UPDATE, WORKSPACE
from tests.support.commands import ebbtide
from tests.support.waiting import until

PROBE = Path(__file__).with_name("probe.tf").read_text()
TIDY = {
    # That controller would put a ConfigMap into each namespace, and into every count of a pass.
    "kube-controller-manager": [f"{CONTROLLERS},-root-ca-certificate-publisher-controller"],
    "etcd": ["--unsafe-no-fsync"],
}


class Site:
    """A cluster. The functions sign in with the account that `ebbtide install` makes, which tests its rights."""

    def __init__(self, cluster, admin):
        self.cluster, self.admin, self.servers = cluster, admin, []

    @cached_property
    def token(self):
        return self.token_of(manifests.NAME)

    @cached_property
    def account(self):
        return self.account_of(manifests.NAME)

    def token_of(self, name, namespace=manifests.HOME, **spec):
        request = {"spec": {"expirationSeconds": 86400} | spec}
        return self.admin.request("POST", f"{SERVICE_ACCOUNT.ref(namespace, name).path}/token", request)["status"][
            "token"
        ]

    def account_of(self, name, namespace=manifests.HOME):
        """A kubeconfig file."""
        path = self.cluster.folder / f"{namespace}.{name}.kubeconfig"
        write_kubeconfig(path, self.admin.connection.url, self.token_of(name, namespace), self.cluster.ca_file)
        return path


class World:
    def __init__(self, site, namespace, repository, folder):
        self.site, self.kube, self.namespace = site, site.admin, namespace
        self.repository, self.folder = repository, folder
        self.kube.create(NAMESPACE, NAMESPACE.new({"name": namespace}))

    @cached_property
    def commit(self):
        return self.repository.commit({"main.tf": PROBE})

    def create(self, kind, name, metadata=None, **fields):
        return self.kube.create(
            kind, kind.new({"name": name, "namespace": self.namespace} | (metadata or {}), **fields)
        )

    def get(self, kind, name="app"):
        return self.kube.get(kind.ref(self.namespace, name))

    def all(self, kind):
        return list(self.kube.items(kind, self.namespace))

    def patch(self, kind, name="app", **patch):
        return self.kube.patch(kind.ref(self.namespace, name), patch)

    def delete(self, kind, name="app", propagation="Background"):
        self.kube.request("DELETE", kind.ref(self.namespace, name).path, {"propagationPolicy": propagation})

    def secret(self, name, **values):
        """Makes or changes a Secret, and returns a Stack's reference to its first key."""
        data = encode_data({key: value.encode() for key, value in values.items()})
        self.kube.apply(SECRET.ref(self.namespace, name), SECRET.new({"name": name}, data=data))
        return {"type": "Secret", "secret": {"name": name, "key": next(iter(values))}}

    def stack(self, name="app", annotations=None, **spec):
        """A Stack of the probe project at a pinned commit. A field that is None is left out."""
        usual = {
            "stack": "dev",
            "projectRepo": self.repository.url,
            "commit": self.commit,
            "config": {"folder": str(self.folder), "word": "one"},
            "retryMaxBackoffDurationSeconds": 1,
        }
        return self.create(STACK, name, {"annotations": annotations or {}}, spec=merge(usual, spec))

    def annotate(self, key, value, name="app"):
        self.patch(STACK, name, metadata={"annotations": {key: value}})

    def ask_for_run(self, request, name="app"):
        self.annotate(names.RECONCILE_REQUEST, request, name)

    def secrets(self):
        """Less the log of a destroy, which outlives its Stack."""
        destroys = [each["metadata"]["name"] for each in self.all(UPDATE) if each["spec"].get("type") == "destroy"]
        return [each for each in self.all(SECRET) if each["metadata"]["name"] not in map(names.log_secret, destroys)]

    def pod(self, name="app"):
        return self.get(POD, name + names.POD_SUFFIX)

    def runs(self):
        """A line for each time that OpenTofu really applied or destroyed the probe."""
        return (self.folder / "runs").read_text().splitlines() if (self.folder / "runs").exists() else []

    def switch(self, name, on):
        (self.folder / name).touch() if on else (self.folder / name).unlink(missing_ok=True)

    def reasons(self):
        return {event["reason"] for event in self.all(EVENT)}

    def until(self, probe):
        return until(probe, self.describe)

    def condition(self, type_, reason=None, name="app", kind=STACK):
        """Waits for the condition to hold, or to have that reason, for the present spec."""

        def found():
            obj = self.get(kind, name)
            state = conditions.find(obj, type_) if is_observed(obj) else None
            return state if state and (state.reason == reason if reason else state.status) else None

        return self.until(found)

    def ended(self, state="succeeded", name="app"):
        """Waits for a run of the present spec and request to have ended so, and returns the Stack's status."""

        def status():
            stack = self.get(STACK, name)
            last = dig(stack, "status", "lastUpdate") or {}
            asked = stack["metadata"]["generation"], dig(stack, "metadata", "annotations", names.RECONCILE_REQUEST)
            done = (last.get("generation"), last.get("reconcileRequest")) == asked and last["state"] == state
            return done and stack["status"]

        return self.until(status)

    def gone(self, kind, name="app"):
        self.until(lambda: self.get(kind, name) is None)

    def cli(self, *args, code=0):
        return ebbtide(*args, f"--kubeconfig={self.site.cluster.kubeconfig}", "-n", self.namespace, code=code)

    def describe(self):
        found = [(kind, obj) for kind in (STACK, WORKSPACE, UPDATE) for obj in self.all(kind)]
        return "\n".join(
            f"{kind.ref_to(obj)}: {each['type']} is {each['status']}, {each['reason']}: {each['message']}"
            for kind, obj in found[:5]
            for each in dig(obj, "status", "conditions") or ()
        )

    def clear(self):
        """Leaves nothing for the functions of a later test to work on."""
        self.switch("hold", False)
        with suppress(ApiError):
            self.delete(CLEANUP_POLICY, self.namespace)
        for kind in (STACK, WORKSPACE, UPDATE, STATEFUL_SET, POD):
            for obj in self.all(kind):
                with suppress(ApiError):
                    self.delete(kind, obj["metadata"]["name"])
                    self.patch(kind, obj["metadata"]["name"], metadata={"finalizers": None})


def programs_of(release):
    return tools.fetch([f"{each.split()[0]} {release}.*" if "kubernetes" in each else each for each in tools.PACKAGES])


@contextmanager
def new_site(folder, programs, crds=()):
    cluster = Cluster(folder, programs, TIDY)
    with cluster.running([(CRD, definition) for definition in crds]) as admin:
        yield Site(cluster, admin)


@contextmanager
def new_world(site, new_repository, folder):
    name = f"t-{uuid.uuid4().hex[:8]}"
    world = World(site, name, new_repository(name), folder)
    yield world
    world.clear()
