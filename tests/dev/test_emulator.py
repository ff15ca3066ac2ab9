"""`demo` and `dev` work, and leave nothing behind."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from ebbtide.dev.cluster import free_port
from tests.support import manual
from tests.support.commands import EBBTIDE, ebbtide
from tests.support.waiting import until


@pytest.fixture
def scratch(programs, tmp_path_factory):
    """The command's folder for temporary files. Every process that it starts works in there."""
    folder = tmp_path_factory.mktemp("scratch")
    yield folder
    until(lambda: not working_in(folder), lambda: str(working_in(folder)), seconds=20)


def working_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            found += [link] if link.readlink().is_relative_to(folder) else []
    return found


def start(scratch, *args):
    env = os.environ | {"TMPDIR": str(scratch)}
    return subprocess.Popen([*EBBTIDE, *args], env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def test_the_demo_shows_each_controller_at_work(scratch, proxy):
    said = ebbtide("demo", env=os.environ | {"TMPDIR": str(scratch), "KUBECONFIG": str(proxy.kubeconfig)}).stdout
    rows = [line.split()[:3] for line in said.splitlines()]
    assert ["reclaimed", "Ready", "Reclaimed"] in rows
    assert ["retained", "Ready", "Retained"] in rows
    assert "0 added, 0 changed, 0 destroyed" in said
    assert "triggers_replace = 16 -> 17  # forces replacement" in said
    assert re.search(r"up +Succeeded +\w+ +±1 +admin ", said)
    assert "Scanned 26, matched 24, deleted 24." in said
    (cpu,) = (line.split() for line in said.splitlines() if line.split()[:3] == ["default/shop", "web", "cpu"])
    assert cpu[3:6] == ["2", "1000m", "40m-299m"]
    assert 299 < int(cpu[6].removesuffix("m")) < 400
    assert re.search(r"^simulated +8Gi .* Pressure,Overcommitted +default/shop-", said, re.MULTILINE)
    assert re.search(r"WouldEvict: .* Pod default/shop-\S+ uses 5Gi", said)
    assert proxy.requests == []
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(("number", "moment"), [(signal.SIGINT, "Running up"), (signal.SIGKILL, "Workspace retained")])
@pytest.mark.long
def test_a_demo_that_is_cut_short_leaves_no_process(scratch, number, moment):
    with start(scratch, "demo") as demo:
        assert any(moment in line for line in demo.stdout)
        assert len(working_in(scratch)) > 3
        for _ in range(2):
            demo.send_signal(number)
            time.sleep(0.1)
    assert demo.returncode != 0
    assert number == signal.SIGKILL or not list(scratch.iterdir())


@contextmanager
def lines_to_paste(scratch):
    with start(scratch, "dev", "--port=0") as dev:
        try:
            lines = []
            while not (line := dev.stdout.readline()).startswith("Ctrl-C") and line:
                lines += [line] if line.startswith("  ") else []
            yield lines
        finally:
            dev.send_signal(signal.SIGINT)
    assert dev.returncode == 0


def shell(script, home):
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@ebbtide.invalid\n")
    (folder := home / "project").mkdir(exist_ok=True)
    env = {"PATH": os.defpath, "HOME": str(home)}
    return subprocess.check_output(["bash", "-eo", "pipefail", "-c", script], env=env, cwd=folder, text=True)


def test_the_tutorial_prints_what_it_shows(scratch, tmp_path):
    def words(output):
        """Less ids, times and durations."""
        return re.sub(r"[-0-9a-f]{10,}(T\S+Z)?|\b(\d+[ms])+\b", "_", output).split()

    page = (manual.ROOT / "docs/tutorial.md").read_text().replace("9418", str(free_port()))
    *steps, (stop, _) = manual.steps(page)
    with lines_to_paste(scratch) as lines:
        exports, said = "".join(line for line in lines if "export" in line), ""
        try:
            for command, shown in steps:
                said = shell(exports + re.sub(r"plan\w{10}", (said.split() or [""])[-1], command), tmp_path)
                assert shown is None or words(said) == words(shown), command
        finally:
            shell(stop, tmp_path)
    assert "history" in command


@pytest.mark.long
def test_what_dev_prints_works_when_pasted_into_a_shell(scratch, tmp_path):
    with lines_to_paste(scratch) as lines:
        script = "".join(lines) + "kubectl wait --for=condition=Ready stacks --all --timeout=120s"
        assert shell(script, tmp_path).count("condition met") == 2
