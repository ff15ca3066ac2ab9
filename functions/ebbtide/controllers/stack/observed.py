"""All that a decision about one Stack rests on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack.desired import Desired
from ebbtide.controllers.stack.inputs.changes import Values
from ebbtide.controllers.stack.inputs.record import Inputs
from ebbtide.controllers.stack.outputs.publish import Publication
from ebbtide.controllers.stack.sizing import Sizing
from ebbtide.controllers.stack.slots.table import Slots
from ebbtide.controllers.stack.sources.revisions import Revision
from ebbtide.git.tree import Tree
from ebbtide.kube.objects import Obj
from ebbtide.kube.secrets import SecretView
from ebbtide.resources.plan.view import PlanView
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.state_record import StateRecordView
from ebbtide.resources.workspace.view import WorkspaceView

#: By name, with None for one that does not exist.
Stacks = Mapping[str, StackView | None]


class StateRivals(NamedTuple):
    """For a run that waits to hear whether its Stack may have a state."""

    key: str
    #: The other Stacks that have the state's label. None until this one has it.
    stacks: list[StackView] | None


@dataclass(frozen=True)
class Observed:
    now: float
    stack: StackView
    desired: Desired | BadInput
    workspace: WorkspaceView | None = None
    #: The Update that `status.currentUpdate` names, and its outputs.
    update: UpdateView | None = None
    outputs: SecretView | None = None
    revision: Revision = ""
    #: For a source that is not git: the URL and digest that a Workspace needs.
    artifact: Obj | None = None
    #: Whether the revision is a git server's answer to this very invocation.
    looked_up: bool = False
    #: The Secret for the values that stand in the Stack itself.
    inline_secrets: SecretView | None = None
    inputs: Inputs = field(default_factory=Inputs)
    #: Read only if the Stack is free to run.
    values: Values | None = None
    #: Of the revision, where that may spare a run or prevent one.
    tree: Tree | None = None
    #: Outputs that are yet to be published.
    publication: Publication | None = None
    #: The Stacks that come before it, directly or not, and the names of those whose inputs are newer than they know.
    upstream: Stacks = field(default_factory=dict)
    behind: Collection[str] = ()
    #: Those that come directly after it. Read only for its destroy.
    downstream: Sequence[StackView] = ()
    #: None if runs are not capped.
    slots: Slots | None = None
    sizing: Sizing = field(default_factory=Sizing)
    #: Read only if the Stack is being deleted.
    state_record: StateRecordView | None = None
    last_destroy: UpdateView | None = None
    state_rivals: StateRivals | None = None
    #: That of the saved plan.
    stack_plan: PlanView | None = None
    #: Whether there is a sink for notifications.
    notifies: bool = False
    #: Whether the Stack is deleted only because its CRD is. Little else is then read.
    uninstalled: bool = False

    @property
    def has_slot(self) -> bool:
        return self.slots is not None and self.slots.is_held_by(self.stack)
