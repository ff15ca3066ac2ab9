"""What a pass stores, in its policy's status and in its markers. The stored names call a pass a sweep.

They are models, since the CRD's schema derives from them.
"""

from pydantic import ConfigDict, Field

from ebbtide.common.model import Model
from ebbtide.common.times import format_time
from ebbtide.kube.objects import Obj, compact

# These keep a record small, however many objects a pass meets.
_MAX_TEXTS = 10
_MAX_AWAITING = 100
_MAX_TEXT_LENGTH = 500


class Record(Model):
    """Written by a pass, in place. Fields from a newer release are ignored."""

    model_config = ConfigDict(frozen=False, extra="ignore", validate_by_name=True)

    def stored(self) -> Obj:
        return compact(**self.model_dump(by_alias=True, exclude_none=True))


class Tally(Record):
    scanned: int = 0
    matched: int = 0
    deleted: int = 0
    notified: int = 0
    failed: int = 0
    skipped: dict[str, int] = {}
    """Objects that were not deleted, by reason."""
    examples: list[str] = []
    """The first objects that matched, and why."""
    warnings: list[str] = []
    problems: list[str] = []
    failure: str = ""
    """The reason of the first problem."""
    awaiting: list[str] = []
    """The UIDs of the namespaces whose Stacks have been deleted, and which a later pass is to finish."""
    destroying_since: str = ""
    """When the last of those Stacks was deleted."""

    def add_match(self, example: str) -> None:
        self.matched += 1
        _add(self.examples, example)

    def add_awaiting(self, uid: str) -> None:
        self.add_skipped("AwaitsDestroy")
        if len(self.awaiting) < _MAX_AWAITING:  # Any further one waits for a pass at the usual time.
            self.awaiting.append(uid)

    def add_skipped(self, reason: str) -> None:
        self.skipped[reason] = self.skipped.get(reason, 0) + 1

    def add_warning(self, message: str) -> None:
        _add(self.warnings, message)

    def add_problem(self, reason: str, message: str) -> None:
        self.failure = self.failure or reason
        _add(self.problems, message)

    def summary(self, *, dry_run: bool) -> str:
        counts = [f"Scanned {self.scanned}", f"matched {self.matched}", f"deleted {self.deleted}"]
        counts += [f"{word} {count}" for word, count in (("notified", self.notified), ("failed", self.failed)) if count]
        skipped = ", ".join(f"{reason} {count}" for reason, count in sorted(self.skipped.items()))
        return ", ".join(counts) + (" (dry run)." if dry_run else ".") + (f" Skipped: {skipped}." if skipped else "")


class Progress(Record):
    """Where a pass stands. This is what a marker carries."""

    pass_id: str = Field(default="", alias="sweep")
    step: int = 0
    """Counts invocations."""
    counting: bool = False
    """A pass goes through its lists once to count, and only then deletes."""
    has_work: bool = False
    """Whether the count has met an object to act or report on."""
    allowed: int | None = None
    """How many deletes the count allows, if that is fewer than `maxDeletes`."""
    awaited: list[str] = []
    """What the pass before this one was `awaiting`."""
    is_early: bool = False
    """Whether it comes before its `interval` is over, and so is for those alone."""
    destroys: int = 0
    """For how many namespaces it has deleted the Stacks."""
    copied_bytes: int | None = None
    """What the policy's copies take, once that has been counted."""
    scope: str = ""
    """The resource and namespace being listed."""
    token: str = ""
    page_size: int | None = None
    """That of the page at `token`, once it has grown."""
    after: str = ""
    """The last object handled, in a page that was left half done."""
    done: bool = False
    retries: int = 0
    restarts: int = 0
    tally: Tally = Field(default_factory=Tally)


class CurrentPass(Record):
    generation: int = 0
    started_at: str = ""
    held_until: str = ""
    """Another invocation takes the pass over after this time."""
    spent: int = 0
    """Deletes that count against `maxDeletes`. Each is entered here before it is made."""
    progress: Progress = Field(default_factory=Progress)

    def finished(self, now: float, *, dry_run: bool) -> "LastPass":
        return LastPass(
            **self.progress.tally.model_dump(),
            pass_id=self.progress.pass_id,
            generation=self.generation,
            started_at=self.started_at,
            finished_at=format_time(now),
            dry_run=dry_run,
        )


class LastPass(Tally):
    pass_id: str = Field(default="", alias="sweep")
    generation: int = 0
    started_at: str = ""
    finished_at: str = ""
    dry_run: bool = False


class Totals(Record):
    """Over all passes of the applied policy. `ebbtide gc history` also has those made by hand."""

    since: str = ""
    deleted: int = 0
    failed: int = 0
    last_deleted_at: str = ""

    def plus(self, tally: Tally, now: float) -> "Totals":
        return Totals(
            since=self.since or format_time(now),
            deleted=self.deleted + tally.deleted,
            failed=self.failed + tally.failed,
            last_deleted_at=format_time(now) if tally.deleted else self.last_deleted_at,
        )


def _add(texts: list[str], text: str) -> None:
    if len(texts) < _MAX_TEXTS and (text := text[:_MAX_TEXT_LENGTH]) not in texts:
        texts.append(text)
