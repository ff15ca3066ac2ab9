"""From the request of a function URL to its body, and back."""

import base64
from collections.abc import Callable

from ebbtide.common.errors import BadInput, TooLarge
from ebbtide.hosts.http.body import check_size
from ebbtide.kube.objects import Obj, dig


def post(request: Obj, path: str, handle: Callable[[bytes], Obj]) -> Obj:
    if (dig(request, "requestContext", "http", "method"), request.get("rawPath")) != ("POST", path):
        return text(f"there is only POST {path}", 404)
    given = request.get("body") or ""
    body = base64.b64decode(given) if request.get("isBase64Encoded") else given.encode(errors="replace")
    try:
        check_size(len(body))
        return handle(body)
    except BadInput as error:
        return text(str(error), 413 if isinstance(error, TooLarge) else 400)


def text(message: str, status: int) -> Obj:
    return answer(status, "text/plain", f"{message}\n")


def answer(status: int, content_type: str, body: str) -> Obj:
    return {"statusCode": status, "headers": {"content-type": content_type}, "body": body}
