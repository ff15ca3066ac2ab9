"""State on the pod's own disk of which the cluster has no copy yet, whichever stack or project it is for."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ebbtide.agent.state.snapshot import has_resources
from ebbtide.kube.objects import Obj
from ebbtide.pods import specs


@dataclass(frozen=True)
class PodState:
    """Remembers each place where an engine has put state, in case the project stops saying so."""

    folder: Path
    #: Tells the cluster at once, as a run that is killed says nothing, and its pod might then be replaced.
    report: Callable[[Path], None]

    def remember(self, topic: str, path: Path) -> None:
        (self.folder / f"{topic}.path").write_text(str(path))

    def expect(self, topic: str, path: Path) -> None:
        """For a place where the engine is about to write."""
        self.remember(topic, path)
        self.report(path)

    def forget(self, topic: str) -> None:
        (self.folder / f"{topic}.path").unlink(missing_ok=True)

    def remembered(self, topic: str) -> Path | None:
        return Path(file.read_text()) if (file := self.folder / f"{topic}.path").exists() else None

    def find(self, topic: str) -> Path | None:
        """The place remembered under `topic`, if there is state in it now."""
        return path if (path := self.remembered(topic)) and _has_state(path) else None

    def lost_with_pod(self, pod_spec: Obj) -> list[Path]:
        found = filter(None, (self.find(file.stem) for file in sorted(self.folder.glob("*.path"))))
        return [path for path in found if not specs.outlives_pod(str(path), pod_spec)]


def _has_state(path: Path) -> bool:
    return (path / ".pulumi/stacks").exists() or (path.is_file() and has_resources(path.read_bytes()))
