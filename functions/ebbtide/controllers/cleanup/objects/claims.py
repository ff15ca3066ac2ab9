"""Which PersistentVolumeClaims of a namespace are in use."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from ebbtide.kube.kinds import DAEMON_SET, POD, STATEFUL_SET, Kind
from ebbtide.kube.objects import dig
from ebbtide.kube.view import View

_TEMPLATE = ("spec", "template", "spec")
#: The kinds that can use a claim, and where each has its pod's spec.
USER_KINDS = {
    POD: ("spec",),
    STATEFUL_SET: _TEMPLATE,
    Kind("apps/v1", "Deployment", "deployments"): _TEMPLATE,
    DAEMON_SET: _TEMPLATE,
    Kind("batch/v1", "Job", "jobs"): _TEMPLATE,
    Kind("batch/v1", "CronJob", "cronjobs"): ("spec", "jobTemplate", *_TEMPLATE),
}


@dataclass(frozen=True)
class ClaimUserView(View):
    """A pod, or a workload with a template for pods."""

    @property
    def claims(self) -> set[str]:
        volumes = dig(self.raw, *USER_KINDS[self.kind], "volumes") or ()
        named = {claim for volume in volumes if (claim := dig(volume, "persistentVolumeClaim", "claimName"))}
        if self.kind != POD:
            return named
        return named | {f"{self.name}-{volume['name']}" for volume in volumes if "ephemeral" in volume}

    @property
    def claim_prefixes(self) -> set[str]:
        """A StatefulSet's claims have these names, followed by an ordinal."""
        templates = dig(self.raw, "spec", "volumeClaimTemplates") or ()
        return {f"{dig(template, 'metadata', 'name')}-{self.name}" for template in templates}


@dataclass(frozen=True)
class Claims:
    mounted: set[str] = field(default_factory=set)
    referenced: set[str] = field(default_factory=set)
    prefixes: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, users: Iterable[ClaimUserView]) -> Self:
        found = cls()
        for user in users:
            claims = user.claims
            if user.kind == POD:
                found.mounted.update(claims)
            found.referenced.update(claims)
            found.prefixes.update(user.claim_prefixes)
        return found

    def context(self, name: str) -> dict[str, bool]:
        """What kube-janitor's rules know of this claim."""
        numbered = re.fullmatch(r"(.+)-[0-9]+", name)
        referenced = name in self.referenced or (numbered is not None and numbered[1] in self.prefixes)
        return {"pvc_is_not_mounted": name not in self.mounted, "pvc_is_not_referenced": not referenced}
