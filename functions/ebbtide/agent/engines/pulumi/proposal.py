"""Reads the steps of `pulumi preview --json`. Pulumi has masked their secrets."""

from typing import Any

from ebbtide.agent.plans.proposal import Difference, Proposal, Step, differences
from ebbtide.agent.state import snapshot
from ebbtide.agent.state.snapshot import Identity
from ebbtide.kube.objects import Obj, dig, digest

_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
_SECRET = "[secret]"
_NO_CHANGE = ("same", "read", "refresh")
_REPLACES = ("replace", "create-replacement", "delete-replaced", "import-replacement")


def read(previewed: list[Obj], state: Identity, version: str) -> Proposal:
    # A default provider has its version in its name. Its id is new in each preview.
    providers = sorted({each["provider"].rpartition("::")[0] for each in previewed if each.get("provider")})
    # A replacement may be several steps, of which this one has the reasons.
    ordered = sorted(previewed, key=lambda each: each["op"] == "replace")
    steps = {each["urn"]: _step(each) for each in ordered if each["op"] not in _NO_CHANGE}
    return Proposal(list(steps.values()), state.digest if state.resources else "", digest(version, providers))


def _step(step: Obj) -> Step:
    action = "replace" if step["op"] in _REPLACES else step["op"]
    if not snapshot.is_pulumi_resource(step.get("newState") or step.get("oldState") or {}):
        action = f"{action} in the state"
    before, after = (dig(step, side, "inputs") or {} for side in ("oldState", "newState"))
    found: list[Difference] = []
    if "newState" in step and step["op"] != "delete":
        found += differences(
            before, after, [_where(each, _SECRET) for each in (before, after)], _where(after, _UNKNOWN)
        )
        # Two secrets look alike, and drift shows in no input.
        unseen = set(step.get("diffReasons") or ()) - {each.path[0] for each in found if each.path}
        found += [Difference((key,), before.get(key), after.get(key), is_secret=True) for key in sorted(unseen)]
    forcing = [(key,) for key in step.get("replaceReasons") or ()]
    shown = [each for each in found if each.path and not str(each.path[0]).startswith("__")]
    return Step(step["urn"], action, digest(before, after), shown, forcing)


def _where(value: Any, wanted: str) -> Any:
    if isinstance(value, dict):
        return {key: _where(each, wanted) for key, each in value.items()}
    return [_where(each, wanted) for each in value] if isinstance(value, list) else value == wanted
