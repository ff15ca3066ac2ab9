"""What the API server's refusals mean."""

import re

from ebbtide.common.errors import EbbtideError
from ebbtide.kube.kinds import Ref
from ebbtide.kube.objects import Obj, dig


class ApiError(EbbtideError):
    """The API server said no, or could not be reached (code 0)."""

    def __init__(self, code: int, message: str, status: Obj | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code, self.status, self.retry_after = code, status or {}, retry_after

    def is_absence_of(self, ref: Ref) -> bool:
        """A 404 from a proxy, or for a kind that is not installed, proves nothing about the object."""
        return self.code == 404 and dig(self.status, "details", "name") == ref.name

    def is_stale(self, ref: Ref) -> bool:
        """A conditional write found that the object had changed or gone since it was read."""
        return self.code == 409 or self.is_absence_of(ref)

    @property
    def fresh_token(self) -> str:
        """A paged list that has expired (410) may offer a token to go on from, in a newer version of the list."""
        return str(dig(self.status, "metadata", "continue") or "") if self.code == 410 else ""

    @property
    def causes(self) -> list[str]:
        return [cause.get("reason", "") for cause in dig(self.status, "details", "causes") or ()]

    @property
    def is_refusal(self) -> bool:
        """The write itself is unacceptable. Server-side apply reports a misspelt field as a 500."""
        unacceptable = self.code in (400, 403, 413, 422) or "failed to create typed patch object" in str(self)
        lacks_namespace = self.code == 404 and dig(self.status, "details", "kind") == "namespaces"
        is_denied = re.match(r'admission webhook ".*?" denied the request', str(self)) is not None  # With any code.
        return unacceptable or lacks_namespace or is_denied or "DisruptionBudget" in self.causes

    @property
    def had_no_effect(self) -> bool:
        """Surely. After a timeout or most errors of the server, nobody knows."""
        return 400 <= self.code < 500 or self.is_refusal or "failed calling webhook" in str(self)

    @property
    def asks_for_pause(self) -> bool:
        """A 429 that is a refusal is about one object."""
        return self.code == 429 and not self.is_refusal


class Stale(ApiError):
    """An object changed after it was read, so the decision must be made again."""
