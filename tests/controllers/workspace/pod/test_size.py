"""The stored record of a pod's size."""

import pytest

from ebbtide.controllers.workspace.pod import size
from ebbtide.kube.merge import merge
from ebbtide.resources import names
from ebbtide.resources.workspace.view import WorkspaceView
from tests.support.builders import workspace

LARGE = {"cpu": "500m", "memory": "1Gi"}
APP = WorkspaceView(workspace())


@pytest.mark.parametrize(
    ("write", "stored", "recorded", "refused"),
    [
        (size.record(APP, LARGE, None), "cpu=500m,memory=1Gi;", LARGE, None),
        (size.record(APP, LARGE, "uid-pod"), "cpu=500m,memory=1Gi;uid-pod", LARGE, None),
        (size.record(APP, {}, "uid-pod"), None, {}, None),
        (size.record_refusal(APP, LARGE), ";cpu=500m,memory=1Gi was refused", {}, LARGE),
    ],
)
def test_a_record_keeps_its_stored_form_and_is_read_back(write, stored, recorded, refused):
    assert write.body["metadata"]["annotations"] == {names.POD_SIZE: stored}
    patched = WorkspaceView(merge(workspace(), write.body))
    assert (size.recorded(patched), size.refused(patched)) == (recorded, refused)


@pytest.mark.parametrize("text", ["", ";", "large", "cpu=lots;uid-pod"])
def test_a_broken_record_means_the_idle_size(text):
    assert size.recorded(WorkspaceView(workspace(annotations={names.POD_SIZE: text}))) == {}
