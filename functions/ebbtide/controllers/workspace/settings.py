"""The settings of `workspace`."""

from ebbtide.common.model import Size
from ebbtide.pods.settings import RequestSettings
from ebbtide.runtime.settings import RuntimeSettings


class WorkspaceSettings(RequestSettings, RuntimeSettings):
    workspace_image: str = "ebbtide-workspace:0.2.0"
    """The image of a Workspace that names none. It must hold the engine."""
    agent_image: str | None = None
    """The image from which an init container copies tini and the agent. Otherwise the workspace image."""
    workspace_scratch_size: Size | None = None
    """The sizeLimit of each workspace's volume, with a request to match. Otherwise there is neither."""
