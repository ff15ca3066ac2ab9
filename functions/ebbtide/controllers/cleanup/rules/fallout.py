"""Whether what would go with an object allows its delete."""

from collections.abc import Sequence
from dataclasses import dataclass

from ebbtide.controllers.cleanup.objects.cascade import Dependent
from ebbtide.controllers.cleanup.rules.rule import Decision
from ebbtide.kube.kinds import SECRET
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView

KEPT_DEPENDENT, NOT_DESTROYED = "KeptDependent", "StackNotDestroyed"


@dataclass(frozen=True)
class Fallout:
    dependents: Sequence[Dependent] = ()
    #: Those of the namespaces that would go. They must go first, as no destroy can start in such a namespace.
    stacks: Sequence[StackView] = ()

    def obstacle(self) -> Decision | None:
        for stack in self.stacks:
            if stack.latest_run and not stack.destroys_on_finalize and not stack.spec.get("preview"):
                return Decision(
                    "keep", NOT_DESTROYED, f"{stack.ref} lacks destroyOnFinalize, so its resources would stay"
                )
        for each in sorted(filter(lambda each: each.kept_by, self.dependents), key=str):
            if not any(_goes_with_destroy(each, stack) for stack in self.stacks):
                return Decision("keep", KEPT_DEPENDENT, f"{each} has {each.kept_by}, and would go with it")
        return None


def _goes_with_destroy(kept: Dependent, stack: StackView) -> bool:
    """Ebbtide's own Secrets of the state. Should one be left afterwards, it holds the namespace then."""
    state = names.state_secret(stack.name, stack.spec.get("stack", ""))
    is_state = kept.name in (state, names.state_record(stack.name)) or kept.name.startswith(f"{state}.")
    return is_state and (kept.kind, kept.namespace) == (SECRET, stack.namespace)
