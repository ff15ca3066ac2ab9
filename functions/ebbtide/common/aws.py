"""One AWS session for the process, as each would load botocore's tables again."""

import threading
from functools import cache
from typing import Any

_lock = threading.Lock()


@cache
def session() -> Any:
    import botocore.session  # Slow to import, and most hosts never need it. boto3 would add S3's transfers.

    return botocore.session.get_session()


def client(service: str, *, read_timeout: float, **options: object) -> Any:
    from botocore.config import Config

    config = Config(
        connect_timeout=2,
        read_timeout=read_timeout,
        retries={"mode": "standard", "total_max_attempts": 2},
        max_pool_connections=32,
    )
    with _lock:  # Threads can share a client, but not the making of one.
        return session().create_client(service, config=config, **options)
