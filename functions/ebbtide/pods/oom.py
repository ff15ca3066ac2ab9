"""What the agent and the workspace controller say of a run that was killed for memory."""

#: The container's termination message while it is about to run out. Not every runtime reports OOMKilled.
LAST_WORDS = "ebbtide-agent: memory was about to run out"


def explain(victim: str, limit: str | None) -> str:
    if limit:
        return f"{victim} was killed for lack of memory, with a limit of {limit}. Raise resources.limits.memory."
    return f"{victim} was killed because its node ran out of memory. Raise resources.requests.memory."
