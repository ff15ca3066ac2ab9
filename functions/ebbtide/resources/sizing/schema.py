"""The spec and the annotations of a SizingCheckpoint."""

from ebbtide.common.model import Model
from ebbtide.resources import names

#: On a checkpoint: when the pass that last wrote it began, in seconds since 1970.
PASS_BEGAN = f"{names.PREFIX}round"
#: On a checkpoint: whose history it holds, as the target's name and a digest of its selector.
TARGET = f"{names.PREFIX}target"


class CheckpointSpec(Model):
    histories: str
    """JSON text: for each container's name, its usage history, which states its own version."""
