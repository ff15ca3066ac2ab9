"""Reads what Pulumi prints. Its own lines start at the margin, while those of programs and providers are indented."""

import re

from ebbtide.agent.run.commands import CommandFailed
from ebbtide.agent.run.failure import RunFailed
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import ACTIONS, Counts

_KNOWN_ERRORS = {
    "the stack is currently locked by": (
        runs.STATE_LOCKED,
        "The state is locked, perhaps by a run that was killed. Once you are sure that nothing else is running, use "
        "`pulumi cancel` on the stack.",
    ),
    "Conflict: Another update is currently in progress": (
        runs.CONFLICT,
        "Another update is in progress. If it was killed, use `pulumi cancel` on the stack.",
    ),
    "invalid access token|No credentials provided or are invalid|this command requires logging in"
    "|PULUMI_ACCESS_TOKEN must be set for login": (runs.INVALID_TOKEN, "Check PULUMI_ACCESS_TOKEN."),
    "no changes were expected": (runs.UNEXPECTED_CHANGES, "expectNoChanges is set, but there are changes."),
    "no stack named": (
        runs.FAILED,
        "The backend has no such stack, and none is made with `create: false` or from a projectInfo source.",
    ),
    "does not support environments": (runs.SPEC_INVALID, "environment: needs Pulumi Cloud as the backend."),
    "unknown secrets provider type": (runs.SPEC_INVALID, "secretsProvider: is not one that Pulumi knows."),
    "unknown flag: ": (runs.VERSION_TOO_LOW, "The workspace's image needs a later release of Pulumi."),
}


def classified(error: CommandFailed) -> RunFailed:
    known = (
        RunFailed(reason, f"{remedy} {error}")
        for text, (reason, remedy) in _KNOWN_ERRORS.items()
        if error.reason == runs.FAILED and re.search(f"^[Ee]rror: .*(?:{text})", error.output, re.MULTILINE)
    )
    return next(known, error)


def summary(output: str) -> str:
    return f"Resources: {', '.join(_counts(output) or ['none'])}."


def has_changes(preview: str) -> bool:
    if (counts := _counts(preview)) is None:
        raise RunFailed(runs.FAILED, "Pulumi printed no summary, so it is not known whether there are changes.")
    return any(re.search(r"\d to ", line) for line in counts)


def counts(output: str) -> Counts:
    found = re.findall(rf"(\d+) (?:to )?({'|'.join(ACTIONS)})d?\b", "\n".join(_counts(output) or ()))
    return Counts(**{action: int(number) for number, action in found})


def changed(preview: str) -> list[str]:
    """Each resource with its action."""
    found = re.findall(rf"^ ?[-+~]{{1,2}} +(\S+:\S+ \S+) .*?\b({'|'.join(ACTIONS)})\b", preview, re.MULTILINE)
    return [f"{resource} ({action})" for resource, action in dict(found).items()]


def lost_creates(output: str) -> list[tuple[str, str]]:
    """The type and name of each resource whose provider died as it made it. Pulumi takes that for never made."""
    lost = "error reading from server|connection (?:reset|refused|error)|transport is closing|exited prematurely"
    failed = re.findall(
        r"^ [+-]{1,2} {1,2}(\S+) (.{1,500}?) \*\*creating (?:replacement )?failed(.*)", output, re.MULTILINE
    )
    return [
        (type_, name) for type_, name, why in failed if re.search(f"error: (?:rpc error: .{{,40}})?(?:{lost})", why)
    ]


def permalink(output: str) -> str | None:
    """Not the `Permalink:` of a self-managed backend: that is a signed URL, which lets anyone read the state."""
    link = re.search(r"^View (?:Live|in Browser[^:\n]*): (https?://\S+)", output, re.MULTILINE)
    return link[1] if link else None


def _counts(output: str) -> list[str] | None:
    """Verbose logging may put its lines between them."""
    _, heading, rest = f"\n{output}".rpartition("\nResources:\n")
    return re.findall(r"^ {4}((?:[-+~=<>]{1,2} ?)?\d+ [a-z](?:.*\S)?) *$", rest, re.MULTILINE) if heading else None
