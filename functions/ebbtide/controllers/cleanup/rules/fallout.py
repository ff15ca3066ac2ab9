"""Whether what would go with an object allows its delete."""

from collections.abc import Sequence
from dataclasses import dataclass

from ebbtide.controllers.cleanup.objects.cascade import Dependent
from ebbtide.controllers.cleanup.rules.rule import Decision
from ebbtide.kube.kinds import SECRET
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update.runs import TRACKS_RESOURCES

KEPT_DEPENDENT, NOT_DESTROYED = "KeptDependent", "StackNotDestroyed"


@dataclass(frozen=True)
class Fallout:
    dependents: Sequence[Dependent] = ()
    #: Those of the namespaces that would go. They must go first, as no destroy can start in such a namespace.
    stacks: Sequence[StackView] = ()

    def obstacle(self) -> Decision | None:
        for stack in self.stacks:
            has_applied = stack.holds(TRACKS_RESOURCES) or (stack.latest_run and not stack.spec.get("preview"))
            if has_applied and not stack.destroys_on_finalize:
                return Decision(
                    "keep",
                    NOT_DESTROYED,
                    f"{stack.ref} has no destroyOnFinalize in effect, so its resources would stay",
                )
        for each in sorted(filter(lambda each: each.kept_by, self.dependents), key=str):
            if not any(_goes_with_destroy(each, stack) for stack in self.stacks):
                return Decision("keep", KEPT_DEPENDENT, f"{each} has {each.kept_by}, and would go with it")
        return None


def _goes_with_destroy(kept: Dependent, stack: StackView) -> bool:
    """Ebbtide's own Secrets of the state. Should one be left afterwards, it holds the namespace then."""
    state = names.state_secret(stack.name, stack.spec.get("stack", ""))
    is_destroyed = stack.destroys_on_finalize and (kept.name == state or kept.name.startswith(f"{state}."))
    return (is_destroyed or kept.name == names.state_record(stack.name)) and (kept.kind, kept.namespace) == (
        SECRET,
        stack.namespace,
    )
