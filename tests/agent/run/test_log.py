"""A run's log is bounded and shows no secret that it was told of."""

import pytest

from ebbtide.agent.run.log import MAX_BYTES


def test_only_the_tail_is_kept_and_positions_still_count_from_the_start(log):
    log.say("first")
    log.say("x" * MAX_BYTES)
    position = log.position
    log.say("last")
    assert log.since(0) == "x" * (MAX_BYTES - 6) + "\nlast\n"
    assert log.since(position) == "last\n"
    assert log.since(log.position) == ""


@pytest.mark.parametrize(
    ("secrets", "printed", "shown"),
    [
        pytest.param(["hunter2"], "a hunter2 b hunter2", "a [secret] b [secret]", id="plain"),
        pytest.param(["a.*b("], "a.*b( axxb(", "[secret] axxb(", id="not a pattern"),
        pytest.param(["pass", "password"], "password", "[secret]", id="one inside another"),
        pytest.param(['say "hi"\\'], r'"say \"hi\"\\"', '"[secret]"', id="quoted"),
        pytest.param(["pässword"], r"pässword p\u00e4ssword", "[secret] [secret]", id="in Python's JSON"),
        pytest.param(["<pä&ss>"], r"\u003cpä\u0026ss\u003e", "[secret]", id="in Go's JSON"),
        pytest.param(["first\r\n  second\n"], "  first\n    second", "  [secret]\n    [secret]", id="indented lines"),
        pytest.param(["first\nsecond"], r"first\nsecond", r"[secret]\n[secret]", id="escaped lines"),
        pytest.param(["", "1", "yes"], "yes, 1 added", "yes, 1 added", id="too short to hide"),
    ],
)
def test_secrets_are_masked_in_messages_and_in_output_that_comes_byte_by_byte(log, secrets, printed, shown):
    for secret in secrets:
        log.hide([secret])
    for byte in printed.encode():
        log.write(bytes([byte]))
    log.end_line()
    assert log.since(0) == f"{shown}\n"
    assert log.redact(printed) == shown


@pytest.mark.parametrize("split", [3, 7, 10])
def test_an_endless_line_is_passed_on_without_cutting_a_secret_in_two(log, split):
    log.hide(["hunter2"])
    log.write(b"x" * MAX_BYTES + b"hunter2 and on"[:split])
    assert log.position > 0
    log.write(b"hunter2 and on\n"[split:])
    assert log.since(0).lstrip("x") == "[secret] and on\n"
