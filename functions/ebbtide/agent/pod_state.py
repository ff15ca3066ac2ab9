"""State on the pod's own disk of which the cluster has no copy yet, whichever stack or project it is for."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ebbtide.agent.state.snapshot import has_resources
from ebbtide.kube.objects import Obj
from ebbtide.pods import specs


@dataclass(frozen=True)
class PodState:
    """Keeps a note for each place where an engine has put state, in case the project stops saying so."""

    notes: Path
    #: Tells the cluster at once, as a run that is killed says nothing, and its pod might then be replaced.
    report: Callable[[Path], None]

    def remember(self, topic: str, path: Path) -> None:
        (self.notes / f"{topic}.path").write_text(str(path))

    def expect(self, topic: str, path: Path) -> None:
        """For a place where the engine is about to write."""
        self.remember(topic, path)
        self.report(path)

    def forget(self, topic: str) -> None:
        (self.notes / f"{topic}.path").unlink(missing_ok=True)

    def noted(self, topic: str) -> Path | None:
        return Path(note.read_text()) if (note := self.notes / f"{topic}.path").exists() else None

    def find(self, topic: str) -> Path | None:
        """The place noted under `topic`, if there is state in it now."""
        return path if (path := self.noted(topic)) and _has_state(path) else None

    def lost_with_pod(self, pod_spec: Obj) -> list[Path]:
        found = filter(None, (self.find(note.stem) for note in sorted(self.notes.glob("*.path"))))
        return [path for path in found if not specs.outlives_pod(str(path), pod_spec)]


def _has_state(path: Path) -> bool:
    return (path / ".pulumi/stacks").exists() or (path.is_file() and has_resources(path.read_bytes()))
