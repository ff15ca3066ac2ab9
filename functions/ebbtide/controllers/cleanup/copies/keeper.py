"""Stores the copy that must exist before a delete, within the policy's budget."""

import itertools
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ebbtide.common.errors import EbbtideError
from ebbtide.common.quantities import parse_size
from ebbtide.common.times import parse_duration
from ebbtide.controllers.cleanup.copies import sealing
from ebbtide.controllers.cleanup.objects.cascade import Dependent
from ebbtide.controllers.cleanup.objects.observe import read_whole
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj, digest
from ebbtide.resources import names
from ebbtide.resources.cleanup.deletion import RECORD_FORM, DeletionRecord, DeletionView, Subject, part_name
from ebbtide.resources.cleanup.records import Progress
from ebbtide.resources.cleanup.schema import Copies
from ebbtide.resources.kinds import DELETION
from ebbtide.runtime import plan
from ebbtide.runtime.apply import Applier

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

_PART_LENGTH = 1_000_000
#: About what a Deletion takes beside its copy.
_OVERHEAD = 1200
_LONGEST_REASON = 300


class Origin(NamedTuple):
    policy: str
    #: Who started the pass.
    by: str
    home: str


class NotCopied(EbbtideError):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Copy(NamedTuple):
    parts: Sequence[DeletionView] = ()
    size: int = 0


@dataclass
class Keeper:
    applier: Applier
    options: Copies
    origin: Origin
    progress: Progress
    # No cached_property: in Python 3.11, all passes would wait at its one lock for the slowest request.
    _key: "Fernet | None" = None

    def keep(self, obj: ObjectView, dependents: Sequence[Dependent], reason: str, precedes: str | None) -> Copy | None:
        """None if the object is no longer as it was listed. Raises NotCopied, or the ApiError of a 429."""
        if not parse_duration(self.options.keep_for):
            return Copy()
        try:
            whole = next(read_whole(self.applier.kube, [obj]), None)
            if whole is None or whole.resource_version != obj.resource_version:
                return None
            return self._store(whole, dependents, reason, precedes)
        except NotCopied:
            raise
        except EbbtideError as error:
            if isinstance(error, ApiError) and error.asks_for_pause:
                raise
            raise NotCopied("CopyFailed", f"no copy could be kept: {error}") from error

    def discard(self, copy: Copy) -> None:
        """For a delete that surely did not happen. If this fails, the history shows that the object is still there."""
        with suppress(ApiError):
            for part in reversed(copy.parts):
                self.applier.write(plan.delete(part))
            if copy.size:
                self.progress.copied_bytes = self._used() - copy.size

    def _store(self, obj: ObjectView, dependents: Sequence[Dependent], reason: str, precedes: str | None) -> Copy:
        room, now = int(parse_size(self.options.budget)) - self._used() - _OVERHEAD, time.time()
        objects = itertools.chain([obj], read_whole(self.applier.kube, dependents))
        self._key = self._key or sealing.read_key(self.applier.kube, self.origin.home, may_make=True)
        if (sealed := sealing.seal(self._key, objects, room)) is None:
            remedy = "raise copies.budget, or delete Deletions that you can do without"
            raise NotCopied("CopiesFull", f"its copy does not fit the budget of {self.options.budget}; {remedy}")
        (text, count), kind, origin = sealed, obj.kind, self.origin
        texts = [text[start : start + _PART_LENGTH] for start in range(0, len(text), _PART_LENGTH)]
        record = DeletionRecord(
            at=round(now, 3),
            policy=origin.policy,
            pass_id=self.progress.pass_id,
            by=origin.by,
            reason=reason[:_LONGEST_REASON],
            subject=Subject(kind.api_version, kind.name, kind.plural, obj.namespace, obj.name, obj.uid),
            dependents=count - 1,
            size=len(text) + _OVERHEAD,
            parts=len(texts),
            precedes=precedes,
        )
        self.progress.copied_bytes = self._used() + record.size
        return Copy(self._write(record, texts), record.size)

    def _write(self, record: DeletionRecord, texts: Sequence[str]) -> list[DeletionView]:
        """The name is new for each attempt, so no other invocation's delete can rest on a copy that we discard."""
        name, expires = secrets.token_hex(10), round(record.at + parse_duration(self.options.keep_for))
        labels, written = {names.POLICY: digest(record.policy), names.EXPIRES: str(expires)}, []
        for number, text in reversed(list(enumerate(texts))):  # The record last, so that it has all its parts.
            metadata: Obj = {"name": part_name(name, number), "labels": labels}
            metadata |= {} if number else {"annotations": {names.DELETION: RECORD_FORM.encode(record)}}
            body = DELETION.new(metadata, spec={"copy": text})
            written.append(DeletionView(self.applier.write(plan.create(DELETION, body))))
        return written

    def _used(self) -> int:
        if self.progress.copied_bytes is None:
            labels = f"{names.POLICY}={digest(self.origin.policy)},{names.EXPIRES}>{int(time.time())}"
            found = self.applier.kube.read_all(DeletionView, labels=labels, metadata_only=True)
            self.progress.copied_bytes = sum(each.record.size for each in found if each.record)
        return self.progress.copied_bytes
