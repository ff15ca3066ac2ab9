"""An object that something uses stays."""

import time

import pytest

from ebbtide.controllers.cleanup.objects.uses import Uses
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.kube.kinds import CLAIM, CONFIG_MAP, JOB, POD, SECRET, SERVICE_ACCOUNT, STATEFUL_SET, Kind
from ebbtide.resources.kinds import STACK
from ebbtide.resources.sizing.workloads import DEPLOYMENT
from tests.controllers.cleanup.builders import thing
from tests.controllers.sizing.fleet import deployment_spec
from tests.support.litter import gc, is_delete, left, litter, make_pod, policy

INGRESS = Kind("networking.k8s.io/v1", "Ingress", "ingresses")
IT = {"name": "it-0"}
UNUSED = {"orphanOf": None, "unreferenced": True}


def volume(**source):
    return {"spec": {"volumes": [{"name": "v"} | source]}}


def container(**fields):
    return {"spec": {"template": {"spec": {"initContainers": [{"name": "it-0"} | fields]}}}}


@pytest.mark.parametrize(
    ("kind", "fields", "used"),
    [
        (POD, volume(configMap=IT), [CONFIG_MAP]),
        (POD, volume(secret={"secretName": "it-0"}), [SECRET]),
        (POD, volume(projected={"sources": [{"secret": IT}, {"configMap": IT}]}), [CONFIG_MAP, SECRET]),
        (POD, volume(csi={"nodePublishSecretRef": IT}), [SECRET]),
        (POD, volume(persistentVolumeClaim={"claimName": "it-0"}), [CLAIM]),
        (POD, {"spec": {"imagePullSecrets": [IT]}}, [SECRET]),
        (JOB, container(envFrom=[{"configMapRef": IT}]), [CONFIG_MAP]),
        (JOB, container(env=[{"valueFrom": {"secretKeyRef": IT}}]), [SECRET]),
        (JOB, container(), []),
        (SERVICE_ACCOUNT, {"secrets": [IT]}, [SECRET]),
        (INGRESS, {"spec": {"tls": [{"secretName": "it-0"}]}}, [SECRET]),
        (INGRESS, thing("user", annotations={"auth-secret": "team/it-0"}), [CONFIG_MAP, SECRET, CLAIM]),
        (STACK, {"spec": {"envSecrets": ["it-0"]}}, [CONFIG_MAP, SECRET, CLAIM]),
        (STATEFUL_SET, {"spec": {"volumeClaimTemplates": [{"metadata": {"name": "it"}}]}}, []),
    ],
)
def test_what_counts_as_a_use(kind, fields, used):
    uses = Uses.of([ObjectView(thing("user") | fields, kind)])
    assert [each for each in (CONFIG_MAP, SECRET, CLAIM) if uses.user_of(ObjectView(thing("it-0"), each))] == used


def use(world, config_map):
    spec = deployment_spec("web", ["main"])
    spec["template"]["spec"]["volumes"] = [{"name": "v", "configMap": {"name": config_map}}]
    world.create(DEPLOYMENT, "web", spec=spec)


def test_only_unused_objects_go_also_if_a_user_comes_during_the_pass(bare, proxy):
    def come_late(request):
        make_pod(bare, "late", volumes=[{"name": "v", "configMap": {"name": "o02"}}])
        time.sleep(1)

    litter(bare, 4)
    use(bare, "o01")
    proxy.once(is_delete, come_late)
    report = gc(bare, policy(bare, when=UNUSED), config=proxy.kubeconfig)
    assert (report["skipped"], left(bare)) == ({"InUse": 2}, ["o01", "o02"])


def test_an_orphan_of_a_deployment_must_have_had_one_and_be_unused(bare):
    for name in ("kube-root-ca.crt", "unused", "web-config"):
        bare.create(CONFIG_MAP, name)
    use(bare, "web-config")
    owner = {"apiVersion": "apps/v1", "kind": "Deployment"}
    report = gc(bare, policy(bare, when={"orphanOf": owner | {"byName": None}}))
    assert (report["skipped"], "set byName" in report["stderr"]) == ({"NoOwner": 3}, True)
    report = gc(bare, policy(bare, when={"orphanOf": owner}))
    assert [each["reason"] for each in report["objects"]] == ["no Deployment has its name"]
    assert left(bare) == ["kube-root-ca.crt", "web-config"]


def test_an_expression_has_the_context_of_a_claim_or_is_refused(bare):
    def dry_run(expression, kind=CLAIM.name, code=0):
        chosen = policy(bare, when={"orphanOf": None, "expression": expression}, target={"kind": kind})
        return gc(bare, chosen, "--dry-run", code=code)

    for name in ("idle", "mounted"):
        bare.create(CLAIM, name, spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
    make_pod(bare, "user", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "mounted"}}])
    assert [each["object"].rpartition("/")[2] for each in dry_run("_context.pvc_is_not_mounted")["objects"]] == ["idle"]
    assert "did you mean pvc_is_not_mounted?" in dry_run("!(_context.pvc_is_mounted)", code=2)["stderr"]
    assert "only a PersistentVolumeClaim" in dry_run("!(_context.pvc_is_not_mounted)", "Secret", code=2)["stderr"]
