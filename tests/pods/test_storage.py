"""A pod's claim, requests that cover it, and the size of a workspace."""

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import MAX_BYTES
from ebbtide.controllers.workspace.pod.template import build_template
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.objects import dig
from ebbtide.pods import storage
from ebbtide.resources import names
from ebbtide.resources.workspace.view import WorkspaceView
from tests.controllers.scratch.builders import STORAGE, container, spec


@pytest.mark.parametrize(
    ("pod_spec", "request_", "claim"),
    [
        (spec(), 0, 0),
        (spec(container("a", 1), container("b", 2)), 3, 3),
        (spec(container(limit=7)), 7, 7),
        (spec(container(request=0, limit=7)), 0, 0),
        (spec(container(request=3), init=[container("i", 10)]), 10, 10),
        (spec(container(request=3), init=[container("s", 2, sidecar=True), container("i", 10)]), 12, 12),
        (spec(container(request=9), init=[container("i", 10), container("s", 2, sidecar=True)]), 11, 11),
        (spec(container(request=3), overhead={STORAGE: 4}), 7, 7),
        (spec(container(request=3), sizes=[4, 5]), 3, 9),
        (spec(container(request=30), sizes=[4, 5]), 30, 30),
        (
            spec(sizes=[4, {}, {"medium": "Memory", "sizeLimit": 50}, {"medium": "HugePages-2Mi", "sizeLimit": 50}]),
            0,
            4,
        ),
        (spec(sizes=["1e5000"]), 0, MAX_BYTES),
    ],
)
def test_a_claim_is_the_larger_of_the_request_and_the_size_limits(pod_spec, request_, claim):
    assert (storage.request(pod_spec), storage.claim(pod_spec)) == (request_, claim)


def requests(pod_spec):
    return {c["name"]: dig(c, "resources", "requests", STORAGE) for c in storage.running_containers(pod_spec)}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (spec(sizes=["1Gi", "512Mi"]), {"main": "1536Mi"}),
        (spec(container("a"), container("b", mounts=["v0"]), sizes=["1G"]), {"a": None, "b": "1G"}),
        (spec(container("a", "1", "4"), container("b", "2"), sizes=[10]), {"a": "4", "b": "6"}),
        (spec(container("a", "1", "4"), init=[container("s", sidecar=True)], sizes=[10]), {"a": "4", "s": "6"}),
        (spec(init=[container("i", "8")], sizes=[10], overhead={STORAGE: "1"}), {"main": "9"}),
        (spec(container(request="0", limit="2500m"), sizes=[10]), {"main": "2"}),
        (spec(init=[container("i", "10")], sizes=[10]), {"main": None}),
    ],
)
def test_the_request_is_raised_to_the_claim_where_there_is_room(given, expected):
    assert requests(storage.covered(given)) == expected


def workspace_pod(default=None, size=None, **fields):
    metadata = {"name": "app", "annotations": {names.SCRATCH_SIZE: size} if size else {}}
    workspace = WorkspaceView({"metadata": metadata, "spec": fields})
    return build_template(workspace, AllSettings(workspace_scratch_size=default)).manifest["spec"]


def share(**source):
    return {"podTemplate": {"spec": {"volumes": [{"name": "share"} | source]}}}


@pytest.mark.parametrize(
    ("given", "size_limit", "request_"),
    [
        ({}, None, None),
        ({"default": "2Gi"}, "2Gi", "2Gi"),
        ({"default": "2Gi", "size": " 1.5Gi"}, "1536Mi", "1536Mi"),
        ({"default": "2Gi", "size": "0"}, None, None),
        ({"size": "2Gi", "resources": {"requests": {STORAGE: "3Gi"}}}, "2Gi", "3Gi"),
        ({"size": "2Gi", "resources": {"requests": {STORAGE: "1Mi"}, "limits": {STORAGE: "1Gi"}}}, "2Gi", "1Gi"),
        ({"size": "2Gi"} | share(emptyDir={"sizeLimit": "5Gi"}), "5Gi", "5Gi"),
        ({"size": "2Gi"} | share(emptyDir={"medium": "Memory"}), None, None),
        ({"size": "2Gi"} | share(persistentVolumeClaim={"claimName": "c"}), None, None),
    ],
)
def test_a_workspace_gets_its_scratch_size_and_a_matching_request(given, size_limit, request_):
    made = workspace_pod(**given)
    assert made["volumes"][0].get("emptyDir", {}).get("sizeLimit") == size_limit
    assert made["containers"][0]["resources"]["requests"].get(STORAGE) == request_


def test_a_bad_scratch_size_is_named():
    with pytest.raises(BadInput, match=f"^metadata.annotations.{names.SCRATCH_SIZE}: '2GB' is not a quantity"):
        workspace_pod(size="2GB")
    with pytest.raises(BadInput, match=r"^workspace-scratch-size: '500m' is in fractions of a byte"):
        AllSettings.read({"workspace-scratch-size": "500m"}, "")
