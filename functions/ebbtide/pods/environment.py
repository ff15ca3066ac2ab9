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


@dataclass
class Environment:
    values: dict[str, str] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)
    #: Each key and value that came from a Secret or a ConfigMap.
    taken: set[tuple[str, str]] = field(default_factory=set)


def resolve(kube: Kube, namespace: str, container: Obj, downward: Mapping[str, str]) -> Environment:
    """`downward` has, by name, the values that only the kubelet can know."""
    result = Environment()

    @cache
    def read(kind: Kind, name: str) -> dict[str, str] | None:
        if (found := kube.get(kind.ref(namespace, name))) is None:
            return None
        if kind != SECRET:
            return dict(found.get("data", {}))
        return {key: value.decode(errors="surrogateescape") for key, value in secret_data(found).items()}

    def take(kind: Kind, selector: Obj) -> dict[str, str]:
        """All entries, or the one that the selector names."""
        data, key = read(kind, selector["name"]), selector.get("key")
        if (data is None or (key and key not in data)) and not selector.get("optional"):
            problem = "does not exist" if data is None else f"has no key {key}"
            raise BadInput(f"the {kind.name} {selector['name']} {problem}")
        entries = {name: value for name, value in (data or {}).items() if key in (None, name)}
        result.secrets.update(entries.values() if kind == SECRET else ())
        result.taken.update(entries.items())
        return entries

    for source in container.get("envFrom", ()):
        for ref in source.keys() & WHOLE_REFS:
            entries = take(WHOLE_REFS[ref], source[ref])
            result.values |= {source.get("prefix", "") + key: value for key, value in entries.items()}
    for variable in container.get("env", ()):
        name, source = variable["name"], dig(variable, "valueFrom")
        if not source:
            result.values[name] = expand(variable.get("value", ""), {**downward, **result.values})
        elif refs := source.keys() & KEY_REFS:
            ref = min(refs)
            result.values.update(zip([name], take(KEY_REFS[ref], source[ref]).values(), strict=False))
        elif name in downward:
            result.values[name] = downward[name]
    return result


def without_stale(started_with: Mapping[str, str], container: Obj) -> dict[str, str]:
    """A process's environment less all that came from Secrets and ConfigMaps, which may have lost keys since."""
    stale = {name.removeprefix(ENV_FROM_MARK) for name in started_with if name.startswith(ENV_FROM_MARK)}
    stale |= {each["name"] for each in container.get("env", ()) if (each.get("valueFrom") or {}).keys() & KEY_REFS}
    return {name: value for name, value in started_with.items() if name not in stale}


def expand(text: str, values: Mapping[str, str]) -> str:
    """`$(NAME)` becomes the value if there is one, and `$$` becomes `$`."""
    return re.sub(r"\$\$|\$\(([^)$]*)\)", lambda m: "$" if m[1] is None else values.get(m[1], m[0]), text)
