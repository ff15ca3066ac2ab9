"""Every function, for the hosts that can run several in one process."""

from ebbtide.api.errors import BadInput
from ebbtide.concerns import cleanup, defaults, stack, workspace
from ebbtide.runtime.function import Function
from ebbtide.runtime.settings import Settings

FUNCTIONS = (*stack.FUNCTIONS, *workspace.FUNCTIONS, *cleanup.FUNCTIONS)
MUTATORS = {"defaults": defaults.admit}
CONCERNS = (*dict.fromkeys(function.concern for function in FUNCTIONS), *MUTATORS)


def chosen_concerns(settings: Settings) -> set[str]:
    named = set(settings.concerns.lower().replace(",", " ").split())
    if unknown := named - {*CONCERNS, "all", "none"}:
        raise BadInput(f"--concerns: there is no {min(unknown)}; choose from {', '.join(CONCERNS)}, all and none")
    cluster_wide = {f.concern for f in FUNCTIONS if settings.watch_namespace and not (f.kind.namespaced or f.part_of)}
    if clash := named & cluster_wide:
        raise BadInput(f"--concerns: {min(clash)} works on the whole cluster, and cannot go with --watch-namespace")
    return set(CONCERNS) - cluster_wide if "all" in named else named - {"none"}


def chosen_functions(settings: Settings) -> list[Function]:
    concerns = chosen_concerns(settings)
    return [function for function in FUNCTIONS if function.concern in concerns]
