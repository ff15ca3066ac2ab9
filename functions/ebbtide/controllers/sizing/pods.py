# HANDOVER
from ebbtide.kube.selectors import parse_selector

__all__ = ["parse_selector"]
