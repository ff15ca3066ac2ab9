"""What a plan rests on, and whether that still holds when it is to be applied."""

import base64
from dataclasses import dataclass, field
from typing import Self

from ebbtide.agent.plans.proposal import Proposal
from ebbtide.common.codec import Json

_MAX_NAMED = 5


@dataclass(frozen=True)
class Saved:
    #: A digest of the config, and of all that the run took from Secrets and ConfigMaps.
    inputs: str
    state: str
    versions: str
    #: The action and the digest of each step, by its address.
    steps: dict[str, tuple[str, str]]
    #: In base64.
    file: str = field(repr=False)

    @classmethod
    def of(cls, proposal: Proposal, inputs: str) -> Self:
        steps = {step.address: (step.action, step.digest) for step in proposal.steps}
        return cls(inputs, proposal.state, proposal.versions, steps, base64.b64encode(proposal.file).decode())

    def outdated_by(self, fresh: "Saved", *, exactly: bool) -> str | None:
        """What has changed since, in words. With `exactly`, the values count too, and not only the actions."""
        if self.inputs != fresh.inputs:
            return "its config, or a value from a Secret or ConfigMap, has changed"
        if self.state != fresh.state:
            return "the state has changed"
        if self.versions != fresh.versions:
            return "the engine or a provider has another version"
        compared = slice(None if exactly else 1)
        differing = sorted(
            address
            for address in self.steps.keys() | fresh.steps.keys()
            if self.steps.get(address, ())[compared] != fresh.steps.get(address, ())[compared]
        )
        more = f" and {len(differing) - _MAX_NAMED} more" * (len(differing) > _MAX_NAMED)
        return f"a new plan differs for {', '.join(differing[:_MAX_NAMED])}{more}" if differing else None


SAVED_FORM = Json(Saved)
