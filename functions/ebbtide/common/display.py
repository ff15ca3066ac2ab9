"""Text from the cluster, made fit to be shown."""

import re

_CONTROL = re.compile(r"\x1b\[[0-9;]{0,40}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
#: These change the order in which the text around them is read.
_DIRECTION = re.compile(r"[\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """It can neither steer a terminal nor read as other text than it is."""
    return _DIRECTION.sub(lambda found: f"\\u{ord(found[0]):04x}", _CONTROL.sub("", text))
