"""The example of docs/reference/state.md, in a real pod whose provider signs in with the pod's own account."""

import re
from pathlib import Path

import yaml

from ebbtide.kube.kinds import CONFIG_MAP, ROLE, ROLE_BINDING, SERVICE_ACCOUNT
from ebbtide.resources.kinds import STACK
from tests.agent.state.notes import EXAMPLES, PROJECT, import_blocks, mirror, stalled

KINDS = {kind.name: kind for kind in (STACK, SERVICE_ACCOUNT, ROLE, ROLE_BINDING)}
MANUAL = (Path(__file__).parents[2] / "docs/reference/state.md").read_text()


def test_the_example_goes_from_apply_through_a_kill_and_an_import_to_destroy(real):
    def notes():
        return [each["metadata"]["uid"] for each in real.all(CONFIG_MAP) if "generateName" in each["metadata"]]

    real.repository.commit({"projects/notes/main.tf": PROJECT})
    (folder := real.folder / "providers").mkdir(mode=0o755)
    mirror(folder)
    mount = {"name": "providers", "mountPath": "/usr/share/terraform/plugins"}  # OpenTofu looks there by itself.
    pod = {
        "volumes": [{"name": "providers", "hostPath": {"path": str(folder)}}],
        "containers": [{"name": "pulumi", "volumeMounts": [mount]}],
    }
    stack, *rights = yaml.safe_load_all((EXAMPLES / "recovery/notes.yaml").read_text())
    stack["spec"] |= {"projectRepo": real.repository.url, "workspaceTemplate": {"spec": {"podTemplate": {"spec": pod}}}}
    stack["spec"]["config"]["namespace"] = real.namespace
    for each in (*rights, stack):
        real.kube.create(KINDS[each["kind"]], each | {"metadata": each["metadata"] | {"namespace": real.namespace}})

    made = real.until(notes)
    real.until(lambda: "pause: Creating" in real.cli("logs", "notes").stdout)
    real.inside(re.search(r"kubectl exec .* sh -c '(.*)'", MANUAL)[1], "notes", check=False)
    real.condition("Stalled", "ResourcesUntracked", "notes")
    real.repository.commit({"projects/notes/imports.tf": import_blocks(stalled(real, "ResourcesUntracked", "notes"))})
    real.patch(STACK, "notes", spec={"config": {"pause": "true"}})
    real.ended(name="notes")
    assert notes() == made
    real.delete(STACK, "notes")
    real.gone(STACK, "notes")
    assert notes() == []
