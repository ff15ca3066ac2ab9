"""Reads a saved plan, as `tofu show -json` prints it."""

import json
from pathlib import Path

from ebbtide.agent.engines.engine import Job
from ebbtide.agent.engines.tofu.cli import var_files
from ebbtide.agent.plans.proposal import Proposal, Step, differences, marked
from ebbtide.agent.run.commands import MAX_STATE
from ebbtide.kube.objects import Obj, dig, digest

_NO_CHANGE = (["no-op"], ["read"])


def read(job: Job, file: Path) -> Proposal:
    shown = show(job, file)
    versions = json.loads(job.commands.capture("tofu", "version", "-json"))
    state = job.guard.found.identity if job.guard.found else None
    return Proposal(
        steps(shown),
        # An empty state gets its lineage only when it is first stored.
        str(state) + state.digest if state and state.resources else "",
        digest(versions["terraform_version"], versions.get("provider_selections")),
        secrets(shown),
        file.read_bytes(),
    )


def show(job: Job, file: Path) -> Obj:
    shown: Obj = json.loads(job.commands.capture("tofu", "show", "-json", *var_files(job), str(file), limit=MAX_STATE))
    return shown


def steps(shown: Obj) -> list[Step]:
    found = [_resource(each) for each in shown.get("resource_changes") or () if each["mode"] == "managed"]
    outputs = (shown.get("output_changes") or {}).items()
    found += [_step(f"output.{name}", "output", each) for name, each in outputs if each["actions"] not in _NO_CHANGE]
    return list(filter(None, found))


def secrets(shown: Obj) -> list[object]:
    declared = dig(shown, "configuration", "root_module", "variables") or {}
    found = [dig(shown, "variables", name, "value") for name, each in declared.items() if each.get("sensitive")]
    changes = [each["change"] for each in shown.get("resource_changes") or ()]
    for change in (*changes, *(shown.get("output_changes") or {}).values()):
        for side in ("before", "after"):
            found += marked(change.get(side), change.get(f"{side}_sensitive"))
    return found


def _resource(entry: Obj) -> Step | None:
    change, address = entry["change"], entry["address"] + (f" (deposed {key})" if (key := entry.get("deposed")) else "")
    if len(actions := change["actions"]) > 1:
        return _step(address, "replace", change)
    if actions not in _NO_CHANGE:
        return _step(address, actions[0], change)
    if "importing" in change:
        return _step(address, "import", change)
    return _step(address, "move", change) if entry.get("previous_address") else None


def _step(address: str, action: str, change: Obj) -> Step:
    marks = change.get("before_sensitive"), change.get("after_sensitive")
    found = differences(change.get("before"), change.get("after"), marks, change.get("after_unknown"))
    forcing = [tuple(path) for path in change.get("replace_paths") or ()]
    return Step(address, action, digest(change), [] if action in ("delete", "forget") else list(found), forcing)
