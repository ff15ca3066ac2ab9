"""A Stack in a folder of a repository has run with the output of another."""

from ebbtide.kube.kinds import CONFIG_MAP
from tests.formats.scenes.runs import KINDS
from tests.formats.stage import PROJECT

USES = 'variable "id" {}\nresource "terraform_data" "it" { input = var.id }\n'


def play(stage):
    stage.serve()
    stage.repository.commit({"base/main.tf": PROJECT, "app/main.tf": USES})
    usual = {"branch": "main", "workspaceReclaimPolicy": "Delete"}
    stage.stack("base", repoDir="base", **usual)
    stage.stack("app", repoDir="app", configRef={"id": {"name": "base-outputs", "key": "id"}}, **usual)
    for name in ("base", "app"):
        stage.reach(name, "WorkspaceReclaimed", "Reclaimed")
    stage.freeze(*KINDS, CONFIG_MAP)
