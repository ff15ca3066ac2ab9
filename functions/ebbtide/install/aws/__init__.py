"""The parts of serverless.yml that follow from the controllers. `${...}` refers to the rest of that file."""

from ebbtide.install.aws import events, urls
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj
from ebbtide.runtime.controller import Controllers


def sections(controllers: Controllers) -> Obj:
    """`settings`, `functions` and `resources`, which serverless.yml includes."""
    queued = [each.name for each in controllers if each.takes_events]
    parts = [*map(events.sections, queued), *map(urls.sections, urls.of(controllers)), events.forwarder_policy(queued)]
    merged: Obj = {}
    for part in parts:
        merged = merge(merged, part)
    return merged
