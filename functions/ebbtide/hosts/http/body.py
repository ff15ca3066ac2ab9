"""The bound on a request's body, which is the same for every host."""

from ebbtide.common.documents import MAX_BODY_BYTES
from ebbtide.common.errors import TooLarge


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLarge(f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")
