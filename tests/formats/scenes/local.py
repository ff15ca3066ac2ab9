"""A Stack has run twice with its state on the pod. Another is suspended."""

from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from tests.formats.scenes.runs import KINDS
from tests.support.waiting import until

NOTES = {"engine": "tofu", "deadline": "10m", "drift-check": "1d", "scratch-size": "1Gi", "sizing-max": "memory=1Gi"}


def play(stage):
    def status():
        return stage.get(STACK, "app").get("status", {})

    def await_success(generation):
        last = {"generation": generation, "state": "succeeded"}
        until(lambda: last.items() <= status().get("lastUpdate", {}).items(), status)

    stage.serve()
    stage.stack("suspended", {"ebbtide.dev/suspend": "true"})
    commit = stage.repository.commit({"backend.tf": 'terraform {\n  backend "local" {}\n}\n'})
    notes = {f"ebbtide.dev/{key}": value for key, value in NOTES.items()}
    known = {key: value for key, value in notes.items() if key in vars(names).values()}
    stage.stack("app", known, commit=commit)
    await_success(1)
    stage.kube.patch(STACK.ref(stage.namespace, "app"), {"spec": {"config": {"command": "echo again"}}})
    await_success(2)
    stage.freeze(*KINDS)
