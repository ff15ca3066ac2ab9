"""The files in infra/. The objects in them come from `ebbtide.install`."""

from ebbtide.cli.output import as_yaml
from ebbtide.install import aws, knative, manifests, rbac, webhooks
from ebbtide.install.aws import urls
from ebbtide.install.common import HOME, Manifests, named
from ebbtide.kube.objects import Obj
from ebbtide.runtime.controller import Controllers
from generators.files import NOTE, ROOT, Files


def files(controllers: Controllers) -> Files:
    documents: dict[str, list[Obj]] = {
        **_base("crds", manifests.definitions()),
        **_base("rbac", manifests.access()),
        **_base("rbac-namespaced", manifests.access_within(HOME)),
        "kubernetes/kubelet-proxy/rights.yaml": [obj for _, obj in rbac.kubelet_proxy()],
        "kubernetes/webhook/configuration.yaml": [webhooks.in_cluster(controllers)],
        "knative/services.yaml": knative.services(controllers),
        "knative/triggers.yaml": knative.triggers(controllers),
        "knative/sources.yaml": [knative.source(controllers)],
        "knative/every-minute/kustomization.yaml": [_every_minute(controllers)],
        "lambda/functions.yml": [aws.sections(controllers)],
        **{f"lambda/{url.file}": [urls.configuration(url)] for url in urls.of(controllers)},
    }
    return {ROOT / "infra" / path: f"# {NOTE}\n{as_yaml(objects)}" for path, objects in documents.items()}


def _base(name: str, objects: Manifests) -> dict[str, list[Obj]]:
    kustomization = {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": [f"{name}.yaml"],
    }
    return {f"{name}/{name}.yaml": [obj for _, obj in objects], f"{name}/kustomization.yaml": [kustomization]}


def _every_minute(controllers: Controllers) -> Obj:
    """Adds a ping each minute. It passes only the Triggers of those that take samples, so the others scale to zero."""
    sampling = [each.name for each in controllers if each.takes_samples]
    others = [each.name for each in controllers if each.takes_events and each.name not in sampling]
    patches = [
        # Of two such flags, the last counts.
        *(
            _append("Service", name, "/spec/template/spec/containers/0/args", "--sweep-interval=1m")
            for name in sampling
        ),
        *(_append("Trigger", name, "/spec/filters", "{not: {exact: {every: minute}}}") for name in others),
    ]
    return {
        "apiVersion": "kustomize.config.k8s.io/v1alpha1",
        "kind": "Component",
        "resources": ["ping.yaml"],
        "patches": patches,
    }


def _append(kind: str, controller: str, path: str, value: str) -> Obj:
    target = {"kind": kind, "name": named(controller)}
    return {"target": target, "patch": f"- {{op: add, path: {path}/-, value: {value}}}"}
