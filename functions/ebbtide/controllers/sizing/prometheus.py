# HANDOVER
from ebbtide.controllers.sizing.sources.prometheus import Prometheus

__all__ = ["Prometheus"]
