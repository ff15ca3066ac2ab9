"""`demo` and `dev` work, and leave nothing behind."""

import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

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


@pytest.mark.long
def test_what_dev_prints_works_when_pasted_into_a_shell(scratch):
    with start(scratch, "dev", "--port=0") as dev:
        try:
            script = []
            while not (line := dev.stdout.readline()).startswith("Ctrl-C") and line:
                script += [line] if line.startswith("  ") else []
            script.append("kubectl wait --for=condition=Ready stacks --all --timeout=120s")
            env = {"PATH": os.defpath, "HOME": str(scratch)}
            assert (
                subprocess.check_output(["sh", "-ec", "".join(script)], env=env, text=True).count("condition met") == 2
            )
        finally:
            dev.send_signal(signal.SIGINT)
    assert dev.returncode == 0
