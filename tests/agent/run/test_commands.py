"""An engine's commands, played by small real processes."""

import fcntl
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from ebbtide.agent.run.commands import CommandFailed, Commands
from ebbtide.agent.run.failure import RunFailed
from ebbtide.agent.run.interrupt import Interrupt
from ebbtide.resources.update import runs
from tests.support.waiting import until

# Reports each SIGINT, and lingers after the first so that a second would show. Its child must get none.
ENGINE = """
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
if not os.fork():
    signal.sigtimedwait([signal.SIGINT], 60) and print("the child got SIGINT")
    sys.exit()
print("ready")
wait = 60
while signal.sigtimedwait([signal.SIGINT], wait):
    print("got SIGINT")
    wait = float(sys.argv[1])
print("saved the state")
sys.exit(1)
"""


@pytest.fixture
def commands(tmp_path, log):
    return Commands(tmp_path, {"GREETING": "hello"}, log, Interrupt())


def python(code, *args):
    return sys.executable, "-uc", f"import fcntl, os, signal, sys, time\n{code}", *args


def stopped(commands, stop, linger):
    """The reason that the run gives, and what the engine printed after it was ready."""
    with ThreadPoolExecutor() as pool:
        run = pool.submit(commands.run, *python(ENGINE, str(linger)))
        until(lambda: commands.log.since(0).endswith("\nready\n"))
        position = commands.log.position
        stop()
        return run.exception().reason, commands.log.since(position).splitlines()


def test_a_command_gets_its_folder_environment_and_input_and_both_streams_are_logged(commands, tmp_path):
    code = "print(os.getcwd(), os.environ['GREETING'], 'PATH' in os.environ); sys.stderr.write(input())"
    output = commands.run(*python(code), stdin="no newline")
    assert output == f"{tmp_path} hello False\nno newline\n"
    assert commands.log.since(0).endswith(output)


def test_arguments_stay_text_and_quiet_keeps_them_out_of_the_log(commands):
    texts = ["$GREETING", "a; echo b", "`echo c`", "*", "", "it's"]
    assert commands.run(*python("print(sys.argv[1:])", *texts)) == f"{texts}\n"
    commands.run(*python("", "private"), quiet=True)
    assert "private" not in commands.log.since(0)


def test_captured_output_stays_out_of_the_log_but_warnings_do_not(commands):
    assert commands.capture(*python("print('out'.upper()); print('err'.upper(), file=sys.stderr)")) == "OUT\n"
    assert commands.log.since(0).endswith("\nERR\n")
    assert "OUT" not in commands.log.since(0)


@pytest.mark.parametrize(
    ("code", "ending"),
    [
        ("sys.exit(3)", "exited with 3: "),
        (r"sys.exit('noise\nError: bad\n\n  on line 2')", "exited with 1: Error: bad on line 2"),
        ("sys.exit('error: wrong key hunter2')", "exited with 1: error: wrong key [secret]"),
        ("sys.exit('Error: ' + 'x' * 200_000)", "exited with 1: Error: " + "x" * 993),
        ("sys.exit('x' * 200_000 + ' end')", "exited with 1: " + "x" * 996 + " end"),
        (r"os.write(1, b'\xff'); os.kill(os.getpid(), 9)", "was killed by signal 9: \ufffd"),
    ],
    ids=["silent", "after noise", "with a secret", "long error", "long output", "killed"],
)
def test_a_failure_gives_the_exit_code_and_the_gist(commands, code, ending):
    commands.log.hide(["hunter2"])
    with pytest.raises(CommandFailed) as caught:
        commands.run(*python(code))
    assert (caught.value.reason, str(caught.value)) == (runs.FAILED, f"{sys.executable} -uc {ending}")


def test_a_missing_program_is_named(commands):
    with pytest.raises(RunFailed, match="no-such-engine is not on the PATH"):
        commands.run("no-such-engine")


def test_an_interrupt_sends_one_sigint_to_the_engine_alone_and_waits_for_it(commands, monkeypatch):
    monkeypatch.setattr("ebbtide.agent.run.commands.GRACE_SECONDS", 0)
    assert stopped(commands, commands.interrupt.set, 0.5) == (runs.ABORTED, ["got SIGINT", "saved the state"])


@pytest.mark.parametrize(("grace", "linger", "after"), [(60, 0.3, ["saved the state"]), (1, 60, [])])
def test_a_deadline_interrupts_and_kills_only_after_the_grace(commands, monkeypatch, grace, linger, after):
    monkeypatch.setattr("ebbtide.agent.run.commands.GRACE_SECONDS", grace)
    result = stopped(commands, lambda: setattr(commands, "deadline", time.monotonic()), linger)
    assert result == (runs.DEADLINE_EXCEEDED, ["got SIGINT", *after])


def test_nothing_starts_after_an_interrupt(commands):
    commands.interrupt.set()
    with pytest.raises(RunFailed, match="was stopped"):
        commands.run(*python("print('started')"))
    assert commands.log.since(0) == ""


def test_an_orphan_that_holds_the_pipe_does_not_block_and_is_killed(commands, tmp_path):
    code = "fcntl.flock(held := open('lock', 'w'), fcntl.LOCK_EX); os.fork() or time.sleep(120); print('done')"
    assert commands.run(*python(code)) == "done\n"

    def lock_is_free():
        with (tmp_path / "lock").open() as lock, suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB) is None

    until(lock_is_free)


def test_a_pulumi_programs_failure_is_told_without_the_progress_before_it():
    output = "\nUpdating (dev):\n@ updating....\n\nDiagnostics:\n  Stack (dev):\n    error: it broke\n"
    assert str(CommandFailed("pulumi up", 255, output)) == "pulumi up exited with 255: Stack (dev): error: it broke"
