"""infra/lambda, on the real API server."""

import yaml

from ebbtide.install import manifests
from ebbtide.install.common import HOME
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import encode_data
from tests.hosts.aws.template import QUEUED
from tests.install.pods import INFRA, apply, pod_of, render
from tests.support.aws import moto
from tests.support.lambda_runtime import receive

WEBHOOKS = [yaml.safe_load((INFRA / f"lambda/{name}.yaml").read_text()) for name in ("webhook", "scratch-webhook")]


def test_the_api_server_accepts_the_manifests(bare):
    apply(bare.site, [*render(INFRA / "lambda").values(), *WEBHOOKS], "--dry-run=server")


def test_the_webhooks_have_the_rules_of_ebbtide_install():
    def rules(*configurations):
        hooks = [hook for each in configurations for hook in each["webhooks"]]
        return [hook | {"clientConfig": None, "timeoutSeconds": None} for hook in hooks]

    ((_, installed),) = manifests.webhook("https://unused")
    assert rules(*WEBHOOKS) == rules(installed)


def test_the_forwarder_as_deployed_sends_a_change_to_its_controllers_queue(bare):
    with moto() as aws:
        queues = {controller: aws.new_queue(f"ebbtide-dev-{controller}") for controller in QUEUED}
        variables = aws.env | {"EBBTIDE_SINK": queues["stack"].replace("-stack", "-{concern}")}
        data = encode_data({name: value.encode() for name, value in variables.items()})
        bare.kube.apply(SECRET.ref(HOME, "ebbtide-forwarder"), SECRET.new({"name": "ebbtide-forwarder"}, data=data))
        with pod_of(bare.site, render(INFRA / "lambda")["Deployment", "ebbtide-forwarder"]):
            bare.stack()
            sqs = aws.client("sqs")
            bare.until(lambda: bare.namespace in str(receive(sqs, queues["stack"])))
