"""Works out a container's environment as the kubelet does, from the Secrets and ConfigMaps of the moment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from ebbtide.common.errors import BadInput
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import SECRET, Kind
from ebbtide.kube.objects import Obj, dig, secret_data
from ebbtide.pods.specs import ENV_FROM_MARK, KEY_REFS, WHOLE_REFS
from ebbtide.resources import names, outputs
from ebbtide.resources.outputs import Shape


@dataclass
class Environment:
    values: dict[str, str] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)
    #: Each key and value that came from a Secret or a ConfigMap whose changes count.
    taken: set[tuple[str, str]] = field(default_factory=set)
    #: The variables that hold an output of a Stack.
    outputs: dict[str, Shape] = field(default_factory=dict)


def resolve(kube: Kube, namespace: str, container: Obj, downward: Mapping[str, str]) -> Environment:
    """`downward` has, by name, the values that only the kubelet can know."""
    result, read = Environment(), cache(lambda kind, name: kube.get(kind.ref(namespace, name)))

    def take(kind: Kind, selector: Obj, *, variable: str = "", prefix: str = "") -> None:
        """All entries, or the one that the selector names."""
        found, key = read(kind, selector["name"]), selector.get("key")
        data, annotations = _data(kind, found or {}), dig(found, "metadata", "annotations") or {}
        if (found is None or (key and key not in data)) and not selector.get("optional"):
            problem = "does not exist" if found is None else f"has no key {key}"
            raise BadInput(f"the {kind.name} {selector['name']} {problem}")
        shapes = {outputs.key_of(name): shape for name, shape in outputs.shapes_in(annotations).items()}
        for name, value in ((name, value) for name, value in data.items() if key in (None, name)):
            result.values[target := variable or prefix + name] = value
            result.outputs |= {target: shapes[name]} if name in shapes else {}
            if kind == SECRET and (name not in shapes or shapes[name].is_sensitive):
                result.secrets.add(value)
            if not ignores_changes(annotations):
                result.taken.add((name, value))

    for source in container.get("envFrom", ()):
        for ref in source.keys() & WHOLE_REFS:
            take(WHOLE_REFS[ref], source[ref], prefix=source.get("prefix", ""))
    for variable in container.get("env", ()):
        name, source = variable["name"], dig(variable, "valueFrom")
        if not source:
            result.values[name] = expand(variable.get("value", ""), {**downward, **result.values})
        elif refs := source.keys() & KEY_REFS:
            take(KEY_REFS[min(refs)], source[min(refs)], variable=name)
        elif name in downward:
            result.values[name] = downward[name]
    return result


def ignores_changes(annotations: Mapping[str, str]) -> bool:
    return annotations.get(names.IGNORE_CHANGES, "").strip().lower() == "true"


def _data(kind: Kind, found: Obj) -> dict[str, str]:
    if kind != SECRET:
        return dict(found.get("data", {}))
    return {key: value.decode(errors="surrogateescape") for key, value in secret_data(found).items()}


def without_stale(started_with: Mapping[str, str], container: Obj) -> dict[str, str]:
    """A process's environment less all that came from Secrets and ConfigMaps, which may have lost keys since."""
    stale = {name.removeprefix(ENV_FROM_MARK) for name in started_with if name.startswith(ENV_FROM_MARK)}
    stale |= {each["name"] for each in container.get("env", ()) if (each.get("valueFrom") or {}).keys() & KEY_REFS}
    return {name: value for name, value in started_with.items() if name not in stale}


def expand(text: str, values: Mapping[str, str]) -> str:
    """`$(NAME)` becomes the value if there is one, and `$$` becomes `$`."""
    return re.sub(r"\$\$|\$\(([^)$]*)\)", lambda m: "$" if m[1] is None else values.get(m[1], m[0]), text)
