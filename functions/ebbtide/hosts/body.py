"""The bound on a request's body, which is the same for every host."""

from ebbtide.api.errors import TooLarge
from ebbtide.runtime.documents import MAX_BODY_BYTES


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLarge(f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")
