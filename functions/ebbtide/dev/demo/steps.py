"""What every step of the demo works with."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ebbtide.common.documents import read_file
from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.stack.report import Summary
from ebbtide.dev.emulator import Emulator
from ebbtide.kube.client import Kube
from ebbtide.kube.objects import Obj
from ebbtide.resources.sizing.view import VpaView
from ebbtide.runtime.controller import Context

T = TypeVar("T")
NAMESPACE = "default"
_TIMEOUT = 180


@dataclass
class Demo:
    emulator: Emulator
    say: Callable[[str], None]
    #: What `ebbtide get`, `ebbtide recommend` and `ebbtide scratch report` print.
    tabulate_stacks: Callable[[list[Summary]], str]
    tabulate_sizes: Callable[[Context[Any], VpaView], str]
    tabulate_disks: Callable[[Context[Any]], str]
    _headings: int = 0
    _last_said: dict[str, str] = field(default_factory=dict)

    @property
    def kube(self) -> Kube:
        return self.emulator.context.kube

    def heading(self, text: str) -> None:
        self._headings += 1
        self.say(f"\n{self._headings}. {text}\n")

    def say_if_new(self, name: str, text: str) -> None:
        if self._last_said.get(name) != text:
            self._last_said[name] = text
            self.say(f"   {name:<10} {text}")

    def run(self, *arguments: str) -> str:
        """What the `ebbtide` command prints."""
        command = [sys.executable, "-m", "ebbtide", *arguments, f"--kubeconfig={self.emulator.cluster.kubeconfig}"]
        ended = subprocess.run(command, capture_output=True, text=True, check=False)
        if ended.returncode:
            raise EbbtideError(f"ebbtide {arguments[0]} failed: {ended.stderr.strip()}")
        return ended.stdout.rstrip()

    def examples(self, pattern: str) -> list[Obj]:
        """The objects in those files below `examples/`."""
        return [obj for file in sorted(self.emulator.examples.glob(pattern)) for _, obj in read_file(file)]

    def wait_for(self, find: Callable[[], T | None]) -> T:
        give_up_at = time.monotonic() + _TIMEOUT
        while not (found := find()):
            self.emulator.cluster.check()
            if time.monotonic() > give_up_at:
                raise EbbtideError(f"the cluster did not settle within {_TIMEOUT} s")
            time.sleep(0.1)
        return found


def in_namespace(obj: Obj) -> Obj:
    return obj | {"metadata": obj["metadata"] | {"namespace": NAMESPACE}}
