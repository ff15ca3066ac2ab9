"""Each limit of docs/reference/input.md: what is at the limit works, and what is past it is refused with the cause."""

from collections.abc import Callable
from typing import NamedTuple

import pytest

from ebbtide.agent.engines.tofu import values
from ebbtide.agent.run.config import Value
from ebbtide.common.documents import parse_json
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.quantities import parse_quantity
from ebbtide.common.times import parse_duration
from ebbtide.kube.selectors import parse_selector
from ebbtide.resources.stack.schema import StackSpec
from ebbtide.resources.update.schema import problem_with
from ebbtide.runtime import hints
from tests.limits import inputs
from tests.limits.caps import capped
from tests.limits.inputs import HEADER, KIB, MIB, ROW, artifact, brackets, document, entry, policy, samples, stack
from tests.support.builders import NOW, update


class Limit(NamedTuple):
    most: int
    #: A size that would do harm, were it not refused early.
    far: int
    refusal: str
    read: Callable[[int], object]


def sparse(size):
    with (path := inputs.saved("")).open("wb") as file:
        file.truncate(size)
    return path


def file_of(size):
    return document('{"n": 1}'.ljust(size)) if size < 100 * MIB else list(inputs.read_file(sparse(size)))


def samples_of(size):
    if size > 100 * MIB:
        return inputs.recommend_samples.read(sparse(size), 0)
    notes = "#".ljust(100 * KIB) + "\n"
    (path := inputs.saved("")).write_bytes((HEADER + ROW + notes * 330).encode("utf-16")[:size])
    return inputs.recommend_samples.read(path, NOW)


def tagged(count):
    return document("".join(f"%TAG !t{n}! t\n" for n in range(count)) + "---\na: 1")


def config(values):
    return StackSpec.read({"stack": "dev", "config": values}, "spec")


def update_named(length):
    if problem := problem_with(update(name="u" * length)):
        raise BadInput(problem)


def expression(text):
    return policy(when={"expression": text})


LIMITS = {
    "JSON nesting": Limit(100, MIB, "nested more than 100", lambda n: parse_json(brackets(n).encode())),
    "events in a batch": Limit(1000, 40_000, "at most 1000 events", inputs.batch),
    "an event's attribute": Limit(4096, 4 * MIB, "at most 4096 characters", lambda n: inputs.event(subject="s" * n)),
    "a name in its data": Limit(
        4096, 4 * MIB, "1 to 4096 characters", lambda n: hints.read(*inputs.event(data={"kind": "k" * n}))
    ),
    "a file": Limit(64 * MIB, 2**32, "larger than 64 MiB", file_of),
    "commas and brackets in a JSON file": Limit(
        4_000_000,
        60 * MIB,
        "more than 4,000,000",
        lambda n: list(inputs.read_file(inputs.saved(f'{{"a": "{"," * (n - 1)}"}}'))),
    ),
    "JSON nesting in a file": Limit(100, MIB, "nested more", lambda n: document(f'{{"a": {brackets(n - 1)}}}')),
    "YAML nesting": Limit(100, MIB, "nested more than 100|malformed", lambda n: document(f"a: {brackets(n - 1)}")),
    "YAML nesting through an alias": Limit(
        100, 148, "nested more than 100", lambda n: document(f"a: &a {brackets(50)}\nb: {brackets(n - 51, '*a')}")
    ),
    "values in a YAML document": Limit(
        250_000, 10**7, "more than 250000 values", lambda n: document("a: [" + "x," * (n - 3) + "]")
    ),
    "values behind aliases": Limit(
        100, 10**6, "more than 100000 values", lambda n: document(f"a: &a [{'x,' * 999}]\nb: [{'*a,' * n}]")
    ),
    "text behind aliases": Limit(
        64, 99_000, "more than 64 MiB of text", lambda n: document(f"a: &a {'x' * MIB}\nb: [{'*a,' * n}]")
    ),
    "a number in YAML": Limit(100, MIB, "number is too large", lambda n: document(f"a: !!int {'1' * n}")),
    "tags in YAML": Limit(100, 500_000, "more than 100 %TAG", tagged),
    "values in a spec": Limit(100_000, 700_000, "^spec: more than 100,000", lambda n: config({"a": [0] * (n - 3)})),
    "nesting in a spec": Limit(100, 9000, "^spec: nested more than 100", lambda n: config(inputs.nested(n - 1))),
    "a Stack's name": Limit(42, 253, "at most 42 characters", lambda n: stack("a" * n)),
    "an Update's name": Limit(230, 253, "at most 230 characters", update_named),
    "a repository's URL": Limit(2000, MIB, "longer than 2,000", lambda n: stack(projectRepo="h:".ljust(n, "r"))),
    "a branch": Limit(255, MIB, "not a valid name for a branch", lambda n: stack(branch="b" * n)),
    "steps in a config path": Limit(
        64, 10**5, "is not a path", lambda n: values.nested({".".join("a" * n): Value(1, False, path=True)})
    ),
    "digits in a quantity": Limit(40, MIB, "not a quantity", lambda n: parse_quantity("1" * n)),
    "a quantity's exponent": Limit(999, 10**12, "not a quantity", lambda n: parse_quantity(f"1e{n}")),
    "days in a duration": Limit(36_500, 10**18, "longer than 100 years", lambda n: parse_duration(f"{n}d")),
    "parts in a duration": Limit(9, MIB, "not a duration", lambda n: parse_duration("1s" * n)),
    "an expression": Limit(2000, MIB, "longer than 2000", lambda n: expression("a" * n)),
    "an expression's nesting": Limit(100, 1999, "nested more than 100", lambda n: expression("!" * (n - 1) + "a")),
    "its parentheses": Limit(100, 999, "nested more than 100", lambda n: expression("(" * n + "a" + ")" * n)),
    "digits in JSON": Limit(4300, MIB, "more than 4,300 digits", lambda n: parse_json(b"1" * n)),
    "YAML documents": Limit(100_000, 2_000_000, "more than 100000 documents", lambda n: document("---\n" * n)),
    "bad rows": Limit(1000, 1_900_000, "most of the rows", lambda n: samples(HEADER + "yesterday,a,b,1m,1Mi\n" * n)),
    "an expression's doublings": Limit(9, 90, "more than 1000 times", lambda n: expression("|".join(["[@,@]"] * n))),
    "pageSize": Limit(10_000, 2**64, "pageSize", lambda n: policy(pageSize=n)),
    "keepLast": Limit(1000, 2**64, "keepLast.count", lambda n: policy(when={"keepLast": {"count": n}})),
    "a term of a scale selector": Limit(4096, MIB, "not a label selector", lambda n: parse_selector("a" * n)),
    "a file of samples": Limit(64 * MIB, 2**32, "larger than 64 MiB", samples_of),
    "lines above its header": Limit(49, MIB, "the header must", lambda n: samples("title\n" * n + HEADER + ROW)),
    "a cell": Limit(128 * KIB, MIB - 1, "is a quote left open", lambda n: samples(HEADER + ROW + "#" * n)),
    "a line of samples": Limit(
        MIB, 16 * MIB, "longer than 1 MiB", lambda n: samples(HEADER + ROW.strip().ljust(n - 1, ",") + "\n")
    ),
    "an env file": Limit(2 * MIB, 64 * MIB, "larger than 2 MiB", lambda n: inputs.variables("A=".ljust(n, "a"))),
    "its expansion": Limit(2048, 500_000, "expand to more", lambda n: inputs.variables(f"A={'a' * KIB}\nB={'$A' * n}")),
    "an artifact, unpacked": Limit(100 * MIB, 2**33, "unpacks to more", lambda n: artifact(entry("f", n - 1))),
    "its entries": Limit(1024, 200_000, "more than 1,024 entries", lambda n: artifact(entry() * n, limit=MIB)),
    "its folders": Limit(100, 4000, "more than 100 folders", lambda n: artifact(entry("/".join("d" * n)))),
    "KiB in an entry's header": Limit(15, 16 * KIB, "too large", lambda n: artifact(entry(note="x" * (n * KIB - 20)))),
    "an engine's answer": Limit(16 * MIB, 2**32, "printed more than 16 MiB", inputs.captured),
    "a kubelet's answer": Limit(8 * MIB, 2**32, "larger than 8 MiB", inputs.kubelet_answer),
    "the same, zipped": Limit(8 * MIB, 2**32, "larger than 8 MiB", lambda n: inputs.kubelet_answer(n, zipped=True)),
    "a history": Limit(32 * MIB, 2**32, "larger than 32 MiB", lambda n: inputs.prometheus_answer(n, zipped=True)),
}


def try_limit(name):
    limit = LIMITS[name]
    limit.read(limit.most)
    for size in (limit.most + 1, limit.far):
        with pytest.raises(EbbtideError, match=limit.refusal):
            limit.read(size)


@pytest.mark.parametrize("name", LIMITS)
def test_the_limit_is_where_the_docs_say(tmp_path, name):
    capped(tmp_path, try_limit, name)
    (tmp_path / "input").unlink(missing_ok=True)
