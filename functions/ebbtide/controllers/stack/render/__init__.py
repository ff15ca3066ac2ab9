"""The objects that a Stack's spec stands for."""

from ebbtide.controllers.stack.render.metadata import child_labels, child_metadata
from ebbtide.controllers.stack.render.previews import preview_update, preview_workspace
from ebbtide.controllers.stack.render.updates import update, update_spec
from ebbtide.controllers.stack.render.workspaces import for_existing_stacks, inline_secrets, is_as_wanted, workspace

__all__ = [
    "child_labels",
    "child_metadata",
    "for_existing_stacks",
    "inline_secrets",
    "is_as_wanted",
    "preview_update",
    "preview_workspace",
    "update",
    "update_spec",
    "workspace",
]
