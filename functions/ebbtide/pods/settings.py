"""The default requests, on which the webhook and those who make or size workspaces must agree."""

from ebbtide.common.model import Quantity
from ebbtide.common.quantities import Requests
from ebbtide.common.settings import Settings


class RequestSettings(Settings):
    default_cpu_request: Quantity = "100m"
    """The CPU request of a container that has none."""
    default_memory_request: Quantity = "64Mi"
    """The memory request of a container that has none."""

    @property
    def default_requests(self) -> Requests:
        return {"cpu": str(self.default_cpu_request), "memory": str(self.default_memory_request)}
