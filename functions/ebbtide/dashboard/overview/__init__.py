"""The front page. A panel that cannot be read says why, and leaves the others alone."""

from ebbtide.dashboard.overview import markers, scratch
from ebbtide.dashboard.overview.cleanup import CleanupPanel
from ebbtide.dashboard.overview.sizing import SizingPanel
from ebbtide.dashboard.overview.stacks import StacksPanel
from ebbtide.dashboard.overview.workspaces import WorkspacesPanel
from ebbtide.dashboard.query import Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.runtime.queues import Queue


class Overview:
    def __init__(self, reader: Reader, queue: Queue) -> None:
        self._reader, self._queue = reader, queue
        self._stacks = StacksPanel(reader)
        self._workspaces = WorkspacesPanel(reader)
        self._cleanup = CleanupPanel(reader)
        self._sizing = SizingPanel(reader)

    def read(self, query: Query) -> dict[str, Reading[object]]:
        """By the name of the panel's template."""
        if_off = self._reader.if_off
        stacks = if_off("stack") or self._stacks.read(query)
        return {
            "stacks": stacks,
            "workspaces": if_off("workspace") or self._workspaces.read(query),
            "cleanup": if_off("cleanup") or self._cleanup.read(query),
            "sizing": self._sizing.read(query, stacks.value.sized if stacks.value else []),
            "scratch": if_off("scratch") or scratch.read(self._reader, query),
            "markers": markers.read(self._reader, self._queue, query),
        }
