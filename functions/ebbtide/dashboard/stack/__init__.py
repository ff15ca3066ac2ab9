"""A Stack's own page. A new panel takes a module here, a line in `read`, and a template that `stack.html` includes."""

from ebbtide.dashboard import plots
from ebbtide.dashboard.query import Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.dashboard.stack import details, log, plan, timeline
from ebbtide.kube.kinds import Ref


def read(reader: Reader, ref: Ref, query: Query) -> dict[str, object]:
    """The variables of the templates."""
    found = reader.if_off("stack") or details.read(reader, ref, query)
    if (stack := found.value) is None:
        return {"ref": ref, "details": found}
    run = query.get("run") or stack.latest_run
    return {
        "ref": ref,
        "run": run,
        "details": found,
        "plan": plan.read(reader, ref, stack.held_plan, query) if stack.held_plan else None,
        "timeline": timeline.read(reader, ref, stack.milestones, query),
        "log": log.read(reader, ref, run, query) if run else Reading(),
        "plots": plots.read_of_stack(reader, ref, query) if stack.is_sized else Reading(),
    }
