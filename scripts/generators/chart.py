"""The files of the Helm chart that follow from the declarations."""

import json

from ebbtide.cli.operate.hosts import SERVING
from ebbtide.cli.options import flag
from ebbtide.cli.output import as_yaml
from ebbtide.install import chart
from ebbtide.kube.objects import Obj
from ebbtide.runtime.controller import Controllers
from generators.files import NOTE, ROOT, Files

_TEMPLATES = ROOT / "infra/helm/templates"
_FROM_OTHER_VALUES = (
    *("concerns", "queue", "watch_namespace", "home_namespace", "workspace_image", "agent_image", "kubelet_access"),
    *("host", "port", "tls_cert", "tls_key", "webhook_service", "kubeconfig", "context"),
)


def files(controllers: Controllers) -> Files:
    hooks = "".join(_under(condition, as_yaml([items])) for condition, items in chart.hooks(controllers))
    lists = {
        "withEvents": [each.name for each in controllers if each.takes_events],
        "clusterWide": [each.name for each in controllers if each.is_cluster_wide],
        "withWebhook": [each.name for each in controllers if each.webhook],
    }
    defined = {f"ebbtide.{name}": " ".join(names) for name, names in lists.items()} | {"ebbtide.hooks": f"\n{hooks}"}
    texts = {
        "crds.yaml": _documents(chart.definitions()),
        "rights.yaml": _documents(chart.access(controllers)) + _documents(chart.admission()),
        "_declared.tpl": "".join(f'{{{{- define "{name}" }}}}{text}{{{{ end }}}}\n' for name, text in defined.items()),
    }
    templates = {_TEMPLATES / name: f"{{{{- /* {NOTE} */}}}}\n{text}" for name, text in texts.items()}
    return templates | {_TEMPLATES.with_name("values.schema.json"): json.dumps(_schema(controllers), indent=2) + "\n"}


def _schema(controllers: Controllers) -> Obj:
    """It refuses a misspelt key, which Helm would pass over."""

    def only(**fields: Obj) -> Obj:
        return {"type": "object", "additionalProperties": False, "properties": fields}

    text, switch, mapping = ({"type": name} for name in ("string", "boolean", "object"))
    count, mappings = {"type": "integer", "minimum": 1}, {"type": "array", "items": mapping}
    image = only(repository=text | {"minLength": 1}, tag=text)
    flags = [flag(name).removeprefix("--") for name in SERVING if name not in _FROM_OTHER_VALUES]
    scalar = {"type": ["string", "number", "boolean"]}
    return {"$comment": NOTE} | only(
        functions={"type": "array", "minItems": 1, "items": {"enum": [each.name for each in controllers]}},
        image=image,
        workspaceImage=image,
        imagePullSecrets=mappings,
        replicas=count,
        queue=only(secretName=text),
        watchNamespace=text | {"pattern": "^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$"},
        settings=mapping | {"propertyNames": {"enum": flags}, "additionalProperties": scalar},
        kubeletProxy=switch,
        resources=mapping,
        webhook=only(enabled=switch, replicas=count, resources=mapping),
        networkPolicy=only(enabled=switch, **{"from": mappings}),
        crds=only(install=switch, pulumi=switch),
        nodeSelector=mapping,
        tolerations=mappings,
        **{"global": mapping},
    )


def _documents(sections: chart.Sections) -> str:
    return "".join(_under(condition, f"---\n{as_yaml(objects)}") for condition, objects in sections)


def _under(condition: str, text: str) -> str:
    return f"{{{{- if {condition} }}}}\n{text}{{{{- end }}}}\n"
