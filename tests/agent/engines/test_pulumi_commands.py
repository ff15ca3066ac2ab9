"""The commands that the Pulumi engine builds, and how it reads their failures. None of them is run here."""

import json

import pytest

from ebbtide.agent.engines.pulumi import output
from ebbtide.agent.engines.pulumi.cli import config_commands, operation, shortfall
from ebbtide.agent.engines.pulumi.output import classified
from ebbtide.agent.run.commands import CommandFailed
from ebbtide.agent.run.config import Value
from ebbtide.agent.run.spec import RunSpec
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView

COMMON = ["--non-interactive", "--stack=org/dev"]
UNASKED = ["--yes", "--skip-preview"]
OTHER = ["pulumi", "config", "set-all", *COMMON, "--plaintext=other=y"], ""
TEMPLATE = {"continueOnError": True, "remove": True, "runProgram": True, "targetDependents": True}


@pytest.mark.parametrize(
    ("kind", "options", "flags"),
    [
        ("up", {"refresh": False, "parallel": 0, "message": ""}, UNASKED),
        ("up", {"parallel": 4, "message": "--target x"}, [*UNASKED, "--parallel=4", "--message=--target x"]),
        ("preview", {"refresh": True, "parallel": -1}, ["--refresh"]),
        ("refresh", {"refresh": True}, UNASKED),
        ("destroy", {"refresh": True}, [*UNASKED, "--refresh"]),
        ("up", TEMPLATE, [*UNASKED, "--continue-on-error"]),
        ("preview", TEMPLATE | {"refresh": True}, ["--refresh", "--run-program"]),
        ("refresh", TEMPLATE, [*UNASKED, "--run-program"]),
        ("destroy", TEMPLATE | {"replace": ["a"]}, [*UNASKED, "--continue-on-error", "--remove", "--run-program"]),
        (
            "preview",
            {"target": ["--yes", "a,b"], "replace": ["-f"], "targetDependents": True, "expectNoChanges": True},
            ["--expect-no-changes", "--target-dependents", "--target=--yes", "--target=a,b", "--replace=-f"],
        ),
    ],
)
def test_an_operation_gets_only_the_flags_that_it_takes(kind, options, flags):
    update = UpdateView({"metadata": {}, "spec": {"type": kind, "stackName": "org/dev", **options}})
    argv = operation(RunSpec.of(WorkspaceView({"metadata": {}}), update))
    assert argv == ["pulumi", kind, *COMMON, "--color=never", *flags]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, []),
        ({"a": "x=y", "aws:b": ""}, [["--plaintext=a=x=y", "--plaintext=aws:b="]]),
        ({"a": "1", "b": [1]}, [["--plaintext=a=1"], ['--json={"b": {"value": "[1]", "objectValue": [1]}}']]),
    ],
)
def test_plain_config_is_set_in_bulk_and_only_what_is_not_text_needs_json(config, expected):
    commands = config_commands("org/dev", {key: Value(value, False) for key, value in config.items()})
    assert list(commands) == [(["pulumi", "config", "set-all", *COMMON, *flags], "") for flags in expected]


@pytest.mark.parametrize(("value", "stdin"), [("key", "key\n"), ("pem\n", "pem\n\n"), ({"a": True}, '{"a": true}\n')])
def test_a_secret_goes_through_standard_input_and_its_key_is_never_a_flag(value, stdin):
    commands = config_commands("org/dev", {"-k": Value(value, True)})
    assert list(commands) == [(["pulumi", "config", "set", *COMMON, "--secret", "--", "-k"], stdin)]


@pytest.mark.parametrize(
    ("output", "reason", "remedy"),
    [
        ("the stack is currently locked by 1 lock(s).", runs.STATE_LOCKED, "pulumi cancel"),
        ("[409] Conflict: Another update is currently in progress.", runs.CONFLICT, "pulumi cancel"),
        ("no changes were expected for preview but changes were proposed", runs.UNEXPECTED_CHANGES, "expectNoChanges"),
        ("error: no changes were expected but changes occurred", runs.UNEXPECTED_CHANGES, "expectNoChanges"),
        ("no stack named 'dev' found", runs.FAILED, "create: false"),
        ("backend file://~ does not support environments", runs.SPEC_INVALID, "environment: "),
        ("unknown flag: --run-program", runs.VERSION_TOO_LOW, "later release"),
        ("PULUMI_ACCESS_TOKEN must be set for login during non-interactive CLI sessions", runs.INVALID_TOKEN, "Check"),
        ("invalid access token", runs.INVALID_TOKEN, "PULUMI_ACCESS_TOKEN"),
        ("[401] Unauthorized: No credentials provided or are invalid.", runs.INVALID_TOKEN, "PULUMI_ACCESS_TOKEN"),
    ],
)
def test_a_known_failure_gets_its_own_reason_and_a_remedy_before_the_cause(output, reason, remedy):
    failure = classified(CommandFailed("pulumi up", 255, f"\nerror: {output}\n"))
    assert failure.reason == reason
    assert remedy in str(failure)
    assert str(failure).endswith(f"pulumi up exited with 255: error: {output}")


@pytest.mark.parametrize(
    "printed",
    ["error: [409] Conflict: the bucket exists", "Diagnostics:\n  a:b:C (d):\n    error: invalid access token"],
)
def test_any_other_failure_is_passed_on(printed):
    error = CommandFailed("pulumi up", 255, f"\n{printed}\n")
    assert classified(error) is error


def test_a_kill_for_memory_keeps_its_reason():
    error = CommandFailed("pulumi up", -9, "\nerror: invalid access token\n")
    error.reason = runs.OUT_OF_MEMORY
    assert classified(error) is error


def flags_of(config):
    return [argv[5:] for argv, _ in config_commands("org/dev", config)]


@pytest.mark.parametrize(
    ("key", "sent"), [("a.b", '["a.b"]'), ("my.org:a[0]", 'my.org:["a[0]"]'), ("my.org:a", "my.org:a")]
)
def test_the_key_of_a_structured_value_is_not_taken_for_a_path(key, sent):
    ((flag,),) = flags_of({key: Value(False, False)})
    assert json.loads(flag.removeprefix("--json=")) == {sent: {"value": "false", "objectValue": False}}


def test_paths_are_set_last_and_in_their_order():
    config = {
        "a[0]": Value("x", False, path=True),
        "a[1]": Value("y", True, path=True),
        "a[2]": Value(2, False, path=True),
        "a[3]": Value(3, False, path=True),
        "b": Value("z", False),
        "unset": Value(None, False),
    }
    assert flags_of(config) == [
        ["--plaintext=b=z"],
        ["--path", "--plaintext=a[0]=x"],
        ["--secret", "--path", "--", "a[1]"],
        ['--json={"a[2]": {"value": "2", "objectValue": 2}}'],
        ['--json={"a[3]": {"value": "3", "objectValue": 3}}'],
    ]


@pytest.mark.parametrize(
    ("key", "item"),
    [("a=b", Value("x", False)), ("a", Value("x" * 200_000, False)), ("a", Value("x", False, private=True))],
    ids=["odd key", "long", "from a Secret"],
)
def test_what_does_not_belong_on_a_command_line_goes_through_standard_input(key, item):
    assert list(config_commands("org/dev", {key: item, "other": Value("y", False)})) in (
        [piped := (["pulumi", "config", "set", *COMMON, "--plaintext", "--", key], item.value + "\n"), OTHER],
        [OTHER, piped],
    )


@pytest.mark.parametrize(
    ("version", "argv", "needed"),
    [
        ("v3.90.1", ["stack", "select"], "3.91"),
        ("v3.91.0", ["stack", "select"], None),
        ("v3.134.1", ["stack", "select", "--secrets-provider=passphrase"], "3.135"),
        ("v3.113.0", ["up", "--continue-on-error"], "3.114"),
        ("v3.113.0", ["destroy", "--continue-on-error"], None),
        ("v3.113.0", ["up", "--message=--continue-on-error"], None),
        ("v3.99.0-alpha.1", ["config", "set-all", "--json={}"], "3.202"),
        ("v4.0.0", ["config", "set-all", "--json={}"], None),
        ("", ["config", "set-all", "--json={}"], None),
    ],
)
def test_the_release_is_checked_against_the_flags_in_use(version, argv, needed):
    failure = shortfall(version, [["pulumi", *argv]])
    assert f"needs Pulumi {needed} " in str(failure) if needed else failure is None


@pytest.mark.parametrize(
    ("printed", "summary", "changes"),
    [
        ("Resources:\n\n", "none", False),
        ("    Resources:\n    + 9 to create\nResources:\n    6 unchanged\n\nDuration: 1s\n", "6 unchanged", False),
        ("Resources:\nI0821 verbose\n    +-1 to replace\n", "+-1 to replace", True),
        (
            "Resources:\n    - 2 to delete\n    = 1 to import\n    3 changes\n",
            "- 2 to delete, = 1 to import, 3 changes",
            True,
        ),
    ],
)
def test_the_summary_is_pulumis_own(printed, summary, changes):
    assert (output.summary(printed), output.has_changes(printed)) == (f"Resources: {summary}.", changes)


@pytest.mark.parametrize(
    ("line", "link"),
    [
        ("View Live: https://app.example/1", "https://app.example/1"),
        ("View in Browser (Ctrl+O): http://own.example/1", "http://own.example/1"),
        ("Permalink: https://bucket.example/dev.json?Signature=a", None),
    ],
)
def test_a_signed_url_of_the_state_is_no_permalink(line, link):
    assert output.permalink(f"Updating (dev)\n\n{line}\n") == link
