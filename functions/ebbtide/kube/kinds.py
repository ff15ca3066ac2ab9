"""Kinds of object, and references that are safe to turn into API paths."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote

from ebbtide.common.errors import BadInput
from ebbtide.kube.objects import Obj

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_NAME = re.compile(r"(?=.{1,253}\Z)[a-z0-9]+(-+[a-z0-9]+|\.[a-z0-9]+)*")
_PATH_SEGMENT = re.compile(r"(?!\.\.?\Z)[^/%]+")


@dataclass(frozen=True, slots=True)
class Kind:
    api_version: str
    name: str
    plural: str
    namespaced: bool = True
    #: Some kinds allow names such as `system:node`, so one that was discovered may have any that fits in a path.
    discovered: bool = field(default=False, compare=False)
    #: A cluster that lacks this kind is sound, and simply has no such objects.
    optional: bool = field(default=False, compare=False)
    #: As kubectl takes them. Only a kind that was discovered has any.
    short_names: tuple[str, ...] = field(default=(), compare=False)

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str = "") -> str:
        scope = f"/namespaces/{check_namespace(namespace)}" if namespace else ""
        return f"{api_path(self.api_version)}{scope}/{self.plural}"

    def ref(self, namespace: str, name: str) -> "Ref":
        return Ref(self, namespace if self.namespaced else "", name)

    def ref_to(self, obj: Obj) -> "Ref":
        return Ref(self, obj["metadata"].get("namespace", ""), obj["metadata"]["name"])

    def new(self, metadata: Obj, **fields: object) -> Obj:
        return {"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, **fields}

    def owner_reference(self, obj: Obj, *, controller: bool = True) -> Obj:
        identity = {key: obj["metadata"][key] for key in ("name", "uid")}
        return {"apiVersion": self.api_version, "kind": self.name, **identity, "controller": controller}

    def owner_of(self, obj: Obj) -> Obj | None:
        """The reference by which an object of this kind owns `obj`."""
        owners = obj["metadata"].get("ownerReferences", [])
        return next((owner for owner in owners if self.is_named_by(owner)), None)

    def is_named_by(self, reference: Obj) -> bool:
        return (reference["apiVersion"].rpartition("/")[0], reference["kind"]) == (self.group, self.name)


@dataclass(frozen=True, slots=True)
class Ref:
    """Names one object. A name that could alter the path is refused here, before any request exists."""

    kind: Kind
    namespace: str
    name: str

    def __post_init__(self) -> None:
        self.kind.path(self.namespace)
        if not (_PATH_SEGMENT if self.kind.discovered else _NAME).fullmatch(self.name):
            raise BadInput(f"{self.name[:80]!r} is not a valid name for a {self.kind.name}")

    @property
    def path(self) -> str:
        return f"{self.kind.path(self.namespace)}/{quote(self.name)}"

    def __str__(self) -> str:
        return "/".join(filter(None, (self.kind.name, self.namespace, self.name)))


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def is_namespace(text: str) -> bool:
    return _NAMESPACE.fullmatch(text) is not None


def check_namespace(text: str) -> str:
    if not is_namespace(text):
        raise BadInput(f"{text[:80]!r} is not a valid namespace")
    return text


def api_path(api_version: str) -> str:
    if api_version.count("/") > 1 or not all(map(is_name, api_version.split("/"))):
        raise BadInput(f"{api_version[:80]!r} is not an apiVersion; write it like v1 or batch/v1")
    return f"/{'apis' if '/' in api_version else 'api'}/{api_version}"


CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
EVENT = Kind("v1", "Event", "events")
NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
NODE = Kind("v1", "Node", "nodes", namespaced=False)
POD = Kind("v1", "Pod", "pods")
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
JOB = Kind("batch/v1", "Job", "jobs")
DAEMON_SET = Kind("apps/v1", "DaemonSet", "daemonsets")
DISRUPTION_BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role", "roles")
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings")
CLUSTER_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", namespaced=False)
CLUSTER_ROLE_BINDING = Kind(
    "rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False
)
SELF_REVIEW = Kind("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", namespaced=False)
ADMISSION_POLICY = Kind(
    "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", namespaced=False
)
ADMISSION_BINDING = Kind(
    ADMISSION_POLICY.api_version,
    "ValidatingAdmissionPolicyBinding",
    "validatingadmissionpolicybindings",
    namespaced=False,
)
TOKEN_REVIEW = Kind("authentication.k8s.io/v1", "TokenReview", "tokenreviews", namespaced=False)
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
WEBHOOK = Kind(
    "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", namespaced=False
)
