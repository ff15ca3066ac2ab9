"""Objects for the rules to decide on."""

from ebbtide.common.times import format_time, parse_time
from ebbtide.kube.merge import merge

NOW = parse_time("2030-01-10T00:00:00Z")


def thing(name="thing", days=5, **metadata):
    usual = {"name": name, "namespace": "team", "uid": name, "resourceVersion": "1"}
    return {"metadata": merge(usual | {"creationTimestamp": format_time(NOW - days * 86400)}, metadata)}
