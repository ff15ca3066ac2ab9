"""Default requests, through the admission review that carries them."""

import base64
import json

import jsonpatch
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import parse_quantity
from ebbtide.controllers.defaults.webhook import admit
from ebbtide.controllers.workspace.pod.template import build_template
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.kinds import POD
from ebbtide.pods import requests
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime.admission import review
from tests.support.builders import meta, workspace

BOTH = {"cpu": "100m", "memory": "64Mi"}
REVIEW = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
sizes = st.builds("{}{}".format, st.integers(0, 200), st.sampled_from(["m", "", "k", "M", "Mi", "Gi"]))
amounts = st.dictionaries(st.sampled_from(list(BOTH)), sizes)


def answer(obj, operation="CREATE", **more):
    kind = {"group": obj["apiVersion"].rpartition("/")[0], "kind": obj["kind"]}
    request = {"uid": "u1", "kind": kind, "operation": operation, "object": obj} | more
    return review(REVIEW | {"request": request}, [admit], AllSettings())["response"]


def admitted(obj, operation="CREATE"):
    return jsonpatch.apply_patch(obj, json.loads(base64.b64decode(answer(obj, operation).get("patch", "")) or "[]"))


def pod(**spec):
    return POD.new(meta("p"), spec={"containers": [{"name": "a"}]} | spec)


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ({}, BOTH),
        ({"limits": {"cpu": "2", "memory": "2Gi"}}, BOTH),
        ({"limits": {"cpu": "50m", "memory": "32Mi"}}, {"cpu": "50m", "memory": "32Mi"}),
        ({"limits": {"memory": "65M"}}, BOTH | {"memory": "65M"}),
        ({"requests": {"cpu": "0"}}, BOTH | {"cpu": "0"}),
    ],
)
def test_pods_and_workspaces_get_the_same_requests_with_or_without_the_webhook(resources, expected):
    asked, groups = workspace({"resources": resources}), ["containers", "initContainers"]
    filled = admitted(pod(**{group: [{"name": group, "resources": resources}] for group in groups}))["spec"]
    holders = [filled[group][0] for group in groups] + [admitted(asked)["spec"]]
    templates = [build_template(WorkspaceView(each), AllSettings()) for each in (asked, admitted(asked))]
    holders += [each.manifest["spec"]["containers"][0] for each in templates]
    assert [holder["resources"] for holder in holders] == [resources | {"requests": expected}] * 5


@given(amounts, amounts)
def test_a_default_never_exceeds_a_limit_nor_replaces_a_request(asked, limits):
    added = requests.missing({"requests": asked, "limits": limits}, BOTH)
    assert added.keys() == BOTH.keys() - asked.keys()
    assert all(parse_quantity(added[name]) <= parse_quantity(limits[name]) for name in added.keys() & limits.keys())


@given(amounts, amounts)
def test_admitting_a_workspace_again_changes_nothing(asked, limits):
    assert "patch" not in answer(admitted(workspace({"resources": {"requests": asked, "limits": limits}})), "UPDATE")


def test_a_budget_for_the_whole_pod_leaves_that_resource_alone():
    (container,) = admitted(pod(resources={"limits": {"memory": "32Mi"}}))["spec"]["containers"]
    assert container["resources"] == {"requests": {"cpu": "100m"}}


@pytest.mark.parametrize("in_template", [False, True])
def test_a_limit_that_is_added_later_lowers_an_earlier_default(in_template):
    stored, limit = admitted(workspace()), {"limits": {"memory": "32Mi"}}
    if in_template:
        stored["spec"]["podTemplate"] = {"spec": {"containers": [{"name": "pulumi", "resources": limit}]}}
    else:
        stored["spec"]["resources"] |= limit
    assert admitted(stored, "UPDATE")["spec"]["resources"]["requests"] == BOTH | {"memory": "32Mi"}


@pytest.mark.parametrize(
    "request_",
    [{"operation": "UPDATE"}, {"subResource": "status"}, {"object": None}, {"kind": {"group": "x", "kind": "Pod"}}],
)
def test_anything_but_a_new_pod_is_allowed_unchanged(request_):
    assert answer(pod(), **request_) == {"uid": "u1", "allowed": True}


@pytest.mark.parametrize("obj", [pod(containers="a"), workspace({"resources": {"limits": {"cpu": "lots"}}})])
def test_an_unreadable_object_is_allowed_unchanged_with_a_warning(obj):
    response = answer(obj)
    assert (response["allowed"], "patch" in response) == (True, False)
    assert "spec." in response["warnings"][0]


@pytest.mark.parametrize("body", [[], REVIEW, REVIEW | {"apiVersion": "admission.k8s.io/v2", "request": {"uid": "u"}}])
def test_a_body_that_is_no_review_is_refused(body):
    with pytest.raises(BadInput, match="AdmissionReview"):
        review(body, [admit], AllSettings())
