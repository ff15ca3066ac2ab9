"""The objects that a Stack's spec stands for."""

from ebbtide.controllers.stack.render.updates import UPDATE_TTL, is_drift_check, update, update_name, update_spec
from ebbtide.controllers.stack.render.workspaces import inline_secrets, workspace

__all__ = ["UPDATE_TTL", "inline_secrets", "is_drift_check", "update", "update_name", "update_spec", "workspace"]
