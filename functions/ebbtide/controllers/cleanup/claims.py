"""Which PersistentVolumeClaims of a namespace are in use."""

import re
from dataclasses import dataclass, field

from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import DAEMON_SET, POD, STATEFUL_SET, Kind
from ebbtide.kube.objects import Obj, dig

_TEMPLATE = ("spec", "template", "spec")
_POD_SPECS = {
    POD: ("spec",),
    STATEFUL_SET: _TEMPLATE,
    Kind("apps/v1", "Deployment", "deployments"): _TEMPLATE,
    DAEMON_SET: _TEMPLATE,
    Kind("batch/v1", "Job", "jobs"): _TEMPLATE,
    Kind("batch/v1", "CronJob", "cronjobs"): ("spec", "jobTemplate", *_TEMPLATE),
}


@dataclass(frozen=True)
class Claims:
    mounted: set[str] = field(default_factory=set)
    referenced: set[str] = field(default_factory=set)
    #: A StatefulSet's claims have these names, followed by an ordinal.
    prefixes: set[str] = field(default_factory=set)

    def context(self, name: str) -> Obj:
        numbered = re.fullmatch(r"(.+)-[0-9]+", name)
        referenced = name in self.referenced or (numbered is not None and numbered[1] in self.prefixes)
        return {"pvc_is_not_mounted": name not in self.mounted, "pvc_is_not_referenced": not referenced}


def read_claims(kube: Kube, namespace: str) -> Claims:
    claims = Claims()
    for kind, path in _POD_SPECS.items():
        for user in kube.items(kind, namespace):
            name, volumes = user["metadata"]["name"], dig(user, *path, "volumes") or ()
            used = {claim for volume in volumes if (claim := dig(volume, "persistentVolumeClaim", "claimName"))}
            if kind == POD:
                used |= {f"{name}-{volume['name']}" for volume in volumes if "ephemeral" in volume}
                claims.mounted.update(used)
            claims.referenced.update(used)
            for template in dig(user, "spec", "volumeClaimTemplates") or ():
                claims.prefixes.add(f"{dig(template, 'metadata', 'name')}-{name}")
    return claims
