"""A run's plan in the cluster: masked in a StackPlan, and whole in Secrets, as state is. All go with their Update."""

import base64
import gzip
import json
from dataclasses import dataclass

from ebbtide.agent.plans import masking
from ebbtide.agent.plans.proposal import Proposal
from ebbtide.agent.plans.saved import SAVED_FORM, Saved
from ebbtide.agent.retry import retry
from ebbtide.agent.run.failure import RunFailed
from ebbtide.agent.run.log import RunLog
from ebbtide.agent.state import parts
from ebbtide.agent.state.parts import Parts
from ebbtide.agent.state.secret import PARTS_FORM, check_format, decode
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import digest, encode_data
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK_PLAN
from ebbtide.resources.plan.document import DOCUMENT_FORM
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import Counts
from ebbtide.resources.update.view import UpdateView


@dataclass
class PlanStore:
    kube: Kube
    update: UpdateView
    parts: Parts
    log: RunLog
    inputs: str
    #: Of the plan that this run has published.
    counts: Counts | None = None

    def publish(self, proposal: Proposal) -> None:
        if self.update.saves_plan:
            self._save(Saved.of(proposal, self.inputs))
        shown = json.loads(DOCUMENT_FORM.encode(masking.document(proposal, self.log)))
        ref = STACK_PLAN.ref(self.update.namespace, self.update.name)
        retry(lambda: self.kube.patch(ref, {"status": {"plan": shown}}, "status"))
        self.counts = Counts.of(step.action for step in proposal.steps)

    def check(self, proposal: Proposal) -> bytes | None:
        """Raises unless the saved plan still holds. Returns its file, if that is to be applied.

        What a person saw always is. Otherwise an equal fresh plan is better, as its tokens have not expired.
        """
        saved, fresh = self._load(), Saved.of(proposal, self.inputs)
        # Without a file, only an equal plan applies what a person saw.
        if why := saved.outdated_by(fresh, exactly=bool(self.update.approved_by) and not saved.file):
            raise outdated(why)
        is_binding = self.update.approved_by or saved.steps != fresh.steps
        return base64.b64decode(saved.file) if saved.file and is_binding else None

    def _save(self, saved: Saved) -> None:
        data = {"plan": (packed := gzip.compress(SAVED_FORM.encode(saved).encode(), 6))}
        if len(packed) > parts.SIZE:
            token = digest(self.update.uid, length=10)
            data = {"parts": PARTS_FORM.encode(self.parts.write(token, packed, outlives_run=False)).encode()}
        ref = SECRET.ref(self.update.namespace, names.plan_secret(self.update.name))
        patch = {"metadata": {"annotations": {names.FORMAT: "1"}}, "data": encode_data(data), "immutable": True}
        retry(lambda: self.kube.patch(ref, patch))

    def _load(self) -> Saved:
        name = names.plan_secret(self.update.applies)
        secret = retry(lambda: self.kube.read(SecretView, self.update.namespace, name))
        if secret is None or not secret.data:
            raise outdated(f"the Secret {name} is gone")
        check_format(secret, "1")
        packed = secret.data.get("plan") or self.parts.read(decode(PARTS_FORM, secret.data.get("parts", b""), secret))
        return decode(SAVED_FORM, gzip.decompress(packed), secret)


def outdated(why: str) -> RunFailed:
    return RunFailed(runs.PLAN_OUTDATED, f"Nothing was applied, as the plan no longer holds: {why}.")
