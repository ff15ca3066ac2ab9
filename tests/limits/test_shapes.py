"""Inputs within the limits, in the shapes that would make a careless reader quadratic or worse."""

import json

import pytest

from ebbtide.agent.engines import tofu
from ebbtide.agent.engines.pulumi import output
from ebbtide.agent.run.commands import CommandFailed
from ebbtide.common.errors import EbbtideError
from ebbtide.hosts.push import payload
from ebbtide.kube.selectors import parse_selector
from ebbtide.pods import environment
from ebbtide.resources import names
from tests.limits import inputs
from tests.limits.caps import capped
from tests.limits.inputs import EVENT, HEADER, KIB, MIB, artifact, document, entry, pod_review, policy, samples, stack

LOG = 512 * KIB
#: Python gives all multiples of this one hash.
COLLIDING = 2**61 - 1


def push(body):
    return payload.branch_keys({"x-github-event": "push"}, body.encode())


def push_from(url):
    return push(json.dumps({"ref": "refs/heads/main", "repository": {"clone_url": url}}))


def containers(count):
    return [{"name": f"c{n}", "volumeMounts": [{"name": f"v{n}", "mountPath": "/v"}]} for n in range(count)]


def volumes(count):
    return [{"name": f"v{n}", "emptyDir": {"sizeLimit": f"{n}Ki"}} for n in range(count)]


def growing_globals(count):
    headers = (inputs.global_header(**{f"{n}.{key}": "" for key in range(100)}) for n in range(count))
    return b"".join(header + entry() for header in headers) + entry() * 5000


def anchored_chain(links):
    return "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} {inputs.brackets(98, f'*a{n}')}\n" for n in range(links))


ACCEPTED = {
    "a recording of many events": lambda: inputs.recording(f"{json.dumps(EVENT)}\n" * 10_000),
    "a list of events on one line": lambda: inputs.recording(json.dumps([EVENT] * 10_000)),
    "many YAML documents": lambda: document("a: 1\n---\n" * 10_000),
    "YAML keys with one hash": lambda: document("".join(f"{n * COLLIDING}:\n" for n in range(100_000))),
    "YAML that looks like base 60": lambda: document("a: 1" + ":1" * MIB),
    "an event with many attributes": lambda: inputs.event(**{f"a{n}": n for n in range(100_000)}),
    "a pod of many containers": lambda: pod_review(containers=containers(2000), volumes=volumes(2000))["patch"],
    "a pod with two million faults": lambda: pod_review(containers=[0] * 2_000_000)["warnings"],
    "a pod with many faults": lambda: pod_review(containers=[{"env": [{}]}] * 11_000)["warnings"],
    "a Stack of many values": lambda: stack(config={f"k{n}": n for n in range(20_000)}),
    "a template of many variables": lambda: stack(
        workspaceTemplate={"spec": {"env": [{"name": f"V{n}"} for n in range(20_000)]}}
    ),
    "a selector of many terms": lambda: parse_selector("a in (b,c)," * 50_000),
    "samples of many pods": lambda: samples(HEADER + "".join(f"{n},p{n},c,{n}m,{n}Ki\n" for n in range(5000))).rows,
    "samples of bad rows": lambda: len(samples(HEADER + (inputs.ROW + "x\n") * 5000).problems) == 1000,
    "an env file of many lines": lambda: inputs.variables("A=1\n" * 50_000),
    "an env file of spaces": lambda: inputs.variables("A=a" + " " * (2 * MIB - 9) + "b"),
    "an env file of open braces": lambda: inputs.variables("A=" + "${A" * (MIB // 2)),
    "a variable of open brackets": lambda: environment.expand("$(" * MIB, {}),
    "an artifact of growing global headers": lambda: artifact(growing_globals(1000)) is None,
    "Pulumi's summary with spaces": lambda: output.summary("Resources:\n    1 a" + " " * LOG + "b"),
    "Pulumi's error without end": lambda: output.classified(CommandFailed("pulumi", 1, "error: " * (LOG // 7))),
    "OpenTofu's error with empty lines": lambda: tofu._classified(
        CommandFailed("tofu", 1, "Error acquiring the state lock" + "\n" * LOG)
    ),
}
REFUSED = {
    "60 MiB of small nested lists": lambda: inputs.recording('{"a": [' + "[[]]," * 12 * MIB + "0]}"),
    "60 MB of bad rows": lambda: samples(HEADER + "x\n" * 30_000_000),
    "YAML in base 60": lambda: document("a: !!int 1" + ":1" * MIB),
    "YAML aliases in a chain": lambda: document(anchored_chain(40)),
    "YAML merges that multiply": lambda: document(
        "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
    ),
    "a JSON number without end": lambda: push("1" * 4 * MIB),
    "a form of percent signs": lambda: push("payload=" + "%" * MIB),
    "a URL of colons in a push": lambda: push_from("a://" + ":" * MIB),
    "a URL of colons in a Stack": lambda: stack(projectRepo="a://" + ":" * MIB),
    "a stack's name of dots": lambda: stack(stack="a" + "." * MIB),
    "an annotation of spaces": lambda: stack(annotations={names.SIZING_MAX: "cpu" + " " * 256 * KIB + "!"}),
    "a label of dots": lambda: policy({"labelSelector": {"matchLabels": {"a." * MIB + "!": "b"}}}),
    "a selector of open brackets": lambda: parse_selector("(" * MIB),
    "an expression that escapes itself": lambda: policy(when={"expression": "to_string([" * 40 + "@" + "])" * 40}),
    "an expression that maps itself": lambda: policy(when={"expression": "map(&[@,@]," * 40 + "a" + ")" * 40}),
    "an env file that doubles": lambda: inputs.variables("A=a\n" + "A=$A$A\n" * 100),
    "an env file with an open quote": lambda: inputs.variables('A="' + "\\a" * (MIB - 9)),
    "an artifact of large headers": lambda: artifact(entry(note="x" * 14 * KIB) * 10_000, limit=10 * MIB),
}


def try_shape(name):
    if name in ACCEPTED:
        assert ACCEPTED[name]()
    else:
        with pytest.raises(EbbtideError, match=r"(?s)^.{1,1000}$"):
            REFUSED[name]()


@pytest.mark.parametrize("name", [*ACCEPTED, *REFUSED])
@pytest.mark.long
def test_an_awkward_shape_stays_within_the_caps(tmp_path, name):
    capped(tmp_path, try_shape, name)


def test_a_child_that_wants_too_much_memory_fails(tmp_path):
    with pytest.raises(AssertionError, match="MemoryError"):
        capped(tmp_path, bytearray, 2**30)
