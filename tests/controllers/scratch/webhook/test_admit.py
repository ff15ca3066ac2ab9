"""Warnings about limits, and pods that pass untouched."""

import base64
import json

import jsonpatch
import pytest

from ebbtide.controllers.scratch.nodes.view import MIRROR
from ebbtide.controllers.scratch.webhook.admit import Admission
from ebbtide.hosts.aws import scratch as on_lambda
from ebbtide.hosts.settings import AllSettings
from ebbtide.runtime.admission import review
from tests.controllers.scratch import builders
from tests.controllers.scratch.builders import STORAGE, container, pod, spec
from tests.controllers.scratch.webhook.reviews import answer, asking, no_cluster


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (
            spec(container(), container("helper", limit="10Mi")),
            "limit of helper caps the whole pod at 10Mi, although main",
        ),
        (spec(init=[container("setup", limit="10Mi")]), "limit of setup caps the whole pod at 10Mi"),
        (spec(container(limit="1Gi"), sizes=["2Gi"]), "may hold 2Gi, but the kubelet evicts the pod at"),
        (spec(sizes=["500m"]), "sizeLimit of v0, 500m, is in thousandths of a byte"),
        (spec(sizes=["lots"]), "left this object alone: spec.volumes[0].emptyDir.sizeLimit: 'lots' is not a quantity"),
        (spec(container(limit=[1])), "left this object alone: spec.containers[0].resources.limits.ephemeral-storage"),
    ],
)
def test_a_limit_that_will_surprise_gets_a_warning(given, words):
    response = answer(Admission(no_cluster), given)
    (warning,) = response["warnings"]
    assert (words in warning, response["allowed"]) == (True, True), warning


def test_a_pod_with_any_part_missing_or_odd_is_left_to_the_api_server():
    mutator, sidecar = Admission(no_cluster), container("s", "1", "2", sidecar=True)
    given = spec(
        container(request="1", mounts=["v0"]), init=[sidecar], sizes=["9"], overhead={STORAGE: "1"}, nodeName="n"
    )
    for broken in builders.spoilt(pod("p", given, annotations={"a": "b"})):
        assert review(asking(broken), [mutator], AllSettings())["response"]["allowed"]


def test_a_sound_pod_and_a_mirror_pass_untouched():
    untouched = {"uid": "u", "allowed": True}
    assert answer(Admission(no_cluster), spec(container(limit="2Gi"), sizes=["1Gi"])) == untouched
    assert answer(Admission(no_cluster), spec(sizes=["1Gi"]), annotations={MIRROR: "hash"}) == untouched


def test_on_lambda_with_no_cluster_the_request_is_still_raised():
    given = pod("p", spec(sizes=["1Gi"]))
    call = {
        "requestContext": {"http": {"method": "POST"}},
        "rawPath": "/admit/scratch",
        "body": json.dumps(asking(given)),
    }
    response = json.loads(on_lambda.admit(call, None)["body"])["response"]
    patched = jsonpatch.apply_patch(given, base64.b64decode(response["patch"]).decode())
    assert [each["resources"]["requests"] for each in patched["spec"]["containers"]] == [{STORAGE: "1Gi"}]
