"""Every function, for the hosts that can run several in one process."""

from collections.abc import Callable

from ebbtide.api.errors import BadInput
from ebbtide.concerns import cleanup, defaults, scratch, sizing, stack, workspace
from ebbtide.runtime.admission import Mutator
from ebbtide.runtime.function import Function
from ebbtide.runtime.kube import Kube
from ebbtide.runtime.settings import Settings

FUNCTIONS = (*stack.FUNCTIONS, *workspace.FUNCTIONS, *cleanup.FUNCTIONS, *sizing.FUNCTIONS, *scratch.FUNCTIONS)
#: Those that need no cluster.
MUTATORS: dict[str, Mutator] = {"defaults": defaults.admit}
CONCERNS = (*dict.fromkeys(function.concern for function in FUNCTIONS), *MUTATORS)


def chosen_concerns(settings: Settings) -> set[str]:
    named = set(settings.concerns.lower().replace(",", " ").split())
    if unknown := named - {*CONCERNS, "all", "none"}:
        raise BadInput(f"--concerns: there is no {min(unknown)}; choose from {', '.join(CONCERNS)}, all and none")
    cluster_wide = {f.concern for f in FUNCTIONS if settings.watch_namespace and not (f.kind.namespaced or f.part_of)}
    if clash := named & cluster_wide:
        raise BadInput(f"--concerns: {min(clash)} works on the whole cluster, and cannot go with --watch-namespace")
    return set(CONCERNS) - cluster_wide if "all" in named else named - {"none"}


def chosen_mutators(settings: Settings, connect: Callable[[], Kube]) -> dict[str, list[Mutator]]:
    """By the path below /admit. A review does not say which webhook it came through, so the path does."""
    every: dict[str, Mutator] = {**MUTATORS, "scratch": scratch.Admission(connect)}
    chosen = {concern: mutate for concern, mutate in every.items() if concern in chosen_concerns(settings)}
    own = {concern: [mutate] if concern in chosen else [] for concern, mutate in every.items()}
    if {"defaults", "scratch"} <= chosen.keys():
        chosen["scratch"] = scratch.on_shared_path(chosen["scratch"], connect)
    return own | {"": list(chosen.values())}


def chosen_functions(settings: Settings) -> list[Function]:
    concerns = chosen_concerns(settings)
    return [function for function in FUNCTIONS if function.concern in concerns]
