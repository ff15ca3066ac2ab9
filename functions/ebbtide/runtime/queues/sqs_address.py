"""Which SQS queue a URL means."""

import re
from dataclasses import dataclass

from ebbtide.common.errors import BadInput

_NAME = r"(?P<name>[\w-]{1,80})"
_ORIGIN = r"(?P<origin>(https://[\w.-]+|http://(localhost|127(\.\d+){3}|\[::1\]))(:\d{1,5})?)"
_REGION = r"[/.]([a-z]{2,4}(-[a-z]+)+-\d+)\..*(amazonaws|api\.aws)"


@dataclass(frozen=True)
class Address:
    """What is None here is left to the AWS configuration."""

    name: str
    url: str | None = None
    region: str | None = None
    endpoint: str | None = None


def parse(url: str) -> Address:
    if url.endswith(".fifo"):
        raise BadInput("--queue: a FIFO queue cannot delay single messages; use a standard queue")
    if named := re.fullmatch(f"sqs://{_NAME}", url, re.ASCII):
        return Address(named["name"])
    if not (found := re.fullmatch(rf"{_ORIGIN}/\d+/{_NAME}", url, re.ASCII)):
        raise BadInput("--queue: an SQS queue is sqs://NAME or https://HOST/ACCOUNT/NAME; http is for loopback only")
    origin = found["origin"]
    region = in_host[1] if (in_host := re.search(_REGION, origin)) else None
    # AWS gives out the usual host even to those whose configuration asks for another, such as FIPS.
    usual = origin == f"https://sqs.{region}.amazonaws.com"
    return Address(found["name"], url, region, None if usual else origin)
