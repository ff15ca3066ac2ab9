"""Pulumi's command lines, and the releases that they need. A user's text follows `=` or `--`, so it is never a flag."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from ebbtide.agent.run.config import Value, as_text
from ebbtide.agent.run.failure import RunFailed
from ebbtide.agent.run.spec import RunSpec
from ebbtide.resources.update import runs

#: The command, a flag of it or none, the first minor release of Pulumi 3 in which that works, and what asks for it.
_SINCE = (
    ("stack", "", 91, "Ebbtide"),
    ("config", "add", 95, "environment"),
    ("refresh", "--preview-only", 105, "a check for refresh changes"),
    ("destroy", "--preview-only", 105, "the approval of a destroy"),
    ("destroy", "--continue-on-error", 112, "continueOnError"),
    ("up", "--continue-on-error", 114, "continueOnError"),
    # Earlier releases store the provider only in the stack's settings file, which a new pod does not have.
    ("stack", "--secrets-provider", 135, "secretsProvider"),
    ("refresh", "--target-dependents", 158, "targetDependents"),
    ("destroy", "--run-program", 160, "runProgram"),
    ("refresh", "--run-program", 160, "runProgram"),
    ("up", "--run-program", 169, "runProgram"),
    ("preview", "--run-program", 169, "runProgram"),
    ("config", "--json", 202, "config that is not a string"),
)
# Linux takes 128 KiB in one argument.
_MAX_ARGUMENTS = 100_000


class Command(NamedTuple):
    argv: list[str]
    stdin: str = ""


def pulumi(command: str, stack: str, *args: str) -> list[str]:
    return ["pulumi", *command.split(), "--non-interactive", f"--stack={stack}", *args]


def operation(spec: RunSpec, *, dry: bool = False) -> list[str]:
    """With `dry`, it only shows what it would do."""
    kind = "preview" if dry and spec.type == "up" else spec.type
    refreshes = spec.refresh and kind != "refresh"
    switches = {
        "--refresh": refreshes,
        "--expect-no-changes": spec.expect_no_changes,
        "--target-dependents": spec.target_dependents and spec.target,
        "--continue-on-error": spec.continue_on_error and kind in ("up", "destroy"),
        "--remove": spec.remove and kind == "destroy" and not dry,
        "--run-program": spec.run_program and (refreshes or kind in ("refresh", "destroy")),
    }
    flags = [] if kind == "preview" else ["--preview-only"] if dry else ["--yes", "--skip-preview"]
    flags += [flag for flag, wanted in switches.items() if wanted]
    flags += [f"--target={urn}" for urn in spec.target]
    flags += [f"--replace={urn}" for urn in spec.replace if kind in ("up", "preview")]
    if spec.parallel > 0:
        flags.append(f"--parallel={spec.parallel}")
    if spec.message:
        flags.append(f"--message={spec.message}")
    if spec.log_level > 0:
        flags += ["--logtostderr", f"--verbose={spec.log_level}"]
    return pulumi(kind, spec.stack_name, "--color=never", *flags)


def config_commands(stack: str, config: dict[str, Value]) -> Iterator[Command]:
    """Paths come last and in their given order, since each may reach into what was set before it."""
    items = [(key, item) for key, item in config.items() if item.value is not None]
    items.sort(key=lambda pair: (True, "") if pair[1].path else (False, _way(*pair)))
    for (way, _), group in groupby(items, lambda pair: (_way(*pair), pair[1].path)):
        if way == "piped":
            yield from (_piped(stack, *pair) for pair in group)
        else:
            yield from _in_bulk(stack, list(group))


def _way(key: str, item: Value) -> str:
    if item.secret or item.private:
        return "piped"
    if not isinstance(item.value, str):
        return "bulk JSON"
    # `set-all` splits at the first `=`, and takes a leading quote for its own.
    return "piped" if re.search("^['\"]|=", key) or "\0" in item.value else "bulk"


def _piped(stack: str, key: str, item: Value) -> Command:
    """Standard input is how a secret stays off the command line. Pulumi strips one newline from it."""
    flags = ["--secret" if item.secret else "--plaintext", *["--path"] * item.path]
    return Command(pulumi("config set", stack, *flags, "--", key), as_text(item.value) + "\n")


def _in_bulk(stack: str, items: list[tuple[str, Value]]) -> Iterator[Command]:
    first = items[0][1]
    if isinstance(first.value, str):
        flags = ["--path"] * first.path + [f"--plaintext={key}={item.value}" for key, item in items]
    elif first.path and len(items) > 1:  # Pulumi reads the entries of --json in no fixed order.
        flags = []
    else:
        entries = {
            key if item.path else _literal(key): {"value": as_text(item.value), "objectValue": item.value}
            for key, item in items
        }
        flags = [f"--json={json.dumps(entries)}"]
    if flags and sum(len(flag.encode(errors="replace")) for flag in flags) <= _MAX_ARGUMENTS:
        yield Command(pulumi("config set-all", stack, *flags))
    elif half := len(items) // 2:
        yield from _in_bulk(stack, items[:half])
        yield from _in_bulk(stack, items[half:])
    else:
        yield _piped(stack, *items[0])


def _literal(key: str) -> str:
    """With an objectValue, `set-all --json` reads every key as a path."""
    namespace, colon, name = key.rpartition(":")
    quoted = name.replace('"', '\\"')
    return f'{namespace}{colon}["{quoted}"]' if re.search(r"[.\[]", name) else key


def shortfall(version: str, commands: Iterable[list[str]]) -> RunFailed | None:
    """Why this release cannot run the commands. A build that states no release is trusted."""
    if not (release := re.match(r"v?(\d+)\.(\d+)\.", version)):
        return None
    used = {(argv[1], word.partition("=")[0]) for argv in commands for word in ["", *argv[2:]]}
    minor, field = max(((since, field) for *use, since, field in _SINCE if tuple(use) in used), default=(0, ""))
    if (int(release[1]), int(release[2])) >= (3, minor):
        return None
    message = f"{field} needs Pulumi 3.{minor} or later, but the workspace's image has {version.strip()}."
    return RunFailed(runs.VERSION_TOO_LOW, message)
