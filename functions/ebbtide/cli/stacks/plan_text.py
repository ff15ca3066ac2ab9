"""A plan for a terminal, or for a comment on a pull request."""

import re

from ebbtide.cli.output import plain
from ebbtide.kube.objects import Obj

SIGNS = {"create": "+", "update": "~", "replace": "±", "delete": "-"}
#: GitHub takes 65,536 characters in a comment.
_MAX_MARKDOWN = 60_000


def as_text(shown: Obj, stack: str) -> str:
    about = [f"Stack {stack}, {shown['type']} at {shown['commit'] or 'its source'}", shown["summary"]]
    if shown["expiresAt"]:
        about.append(f"Until {shown['expiresAt']}: ebbtide approve {stack} {shown['id']}")
    return plain("\n\n".join(filter(None, ["\n".join(_lines(shown)), "\n".join(about)])))


def as_markdown(shown: Obj, stack: str) -> str:
    """All that comes from the project stands in a code block which it cannot end."""
    body = plain("\n".join(_lines(shown)))
    if len(body) > _MAX_MARKDOWN:
        body = body[:_MAX_MARKDOWN].rpartition("\n")[0] + "\n… the rest does not fit a comment"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    at = f" at `{shown['commit'][:12]}`" if re.fullmatch("[0-9a-f]+", shown["commit"] or "") else ""
    return f"### Stack `{stack}`{at}\n\n{plain(shown['summary'])}" + f"\n\n{fence}diff\n{body}\n{fence}" * bool(body)


def _lines(shown: Obj) -> list[str]:
    lines = []
    for change in (*shown["changes"], *shown["other"]):
        lines.append(f"{SIGNS.get(change['action'], '·')} {change['address']} ({change['action']})")
        for each in change["attributes"]:
            values = [each["before"], each.get("after", "null")] if "before" in each else [each.get("after", "null")]
            lines.append(
                f"    {each['path']} = {' -> '.join(values)}{'  # forces replacement' * each['forcesReplacement']}"
            )
    return lines + ["… more is left out for lack of room; the run's log has it"] * shown["abridged"]
