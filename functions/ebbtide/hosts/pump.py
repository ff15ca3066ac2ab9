"""Delivers due markers to a sink, and acknowledges each only after the sink has."""

import threading
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Literal

from ebbtide.common import logs
from ebbtide.common.documents import parse_json
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.ratelimit import backoff
from ebbtide.hosts.workqueue import SPARE_WORKERS
from ebbtide.kube.errors import ApiError
from ebbtide.runtime import events, metrics
from ebbtide.runtime.dispatch import Sink
from ebbtide.runtime.queues import Entry, Queue
from ebbtide.runtime.settings import RuntimeSettings

_POLL_SECONDS = 0.1


class Pump:
    def __init__(self, queue: Queue, sink: Sink, settings: RuntimeSettings) -> None:
        self._queue, self._sink, self._settings = queue, sink, settings

    def run(self, stop: threading.Event) -> None:
        """Takes only as many markers as it has free workers, so that none waits while its time runs out."""
        workers, busy = self._settings.workers, set[Future[None]]()
        with ThreadPoolExecutor(most := workers + SPARE_WORKERS) as pool:
            while not stop.is_set():
                is_full = len(busy) >= workers
                free = (most if is_full else workers) - len(busy)
                try:
                    due = self._queue.receive(free, self._settings.visibility_timeout, background=not is_full)
                except EbbtideError as error:
                    logs.lasting_failure("could not read the queue", error)
                    stop.wait(1)
                    continue
                busy |= {pool.submit(self.deliver, entry) for entry in due}
                if busy:
                    busy = wait(busy, None if len(busy) == most else _POLL_SECONDS, FIRST_COMPLETED).not_done
                else:
                    stop.wait(_POLL_SECONDS)

    def deliver(self, entry: Entry) -> None:
        try:
            if (outcome := self.attempt(entry)) == "done":
                self._queue.ack(entry)
            metrics.MARKERS.labels(outcome).inc()
        except EbbtideError as error:  # The marker comes back after its visibility timeout.
            logs.failure("could not settle a marker", error)

    def attempt(self, entry: Entry) -> Literal["done", "retried", "dead"]:
        """Does all but acknowledge a marker that is done."""
        if entry.attempts > self._settings.max_attempts:
            self._queue.dead_letter(
                entry, "every invocation that took this marker died or overran the visibility timeout"
            )
            return "dead"
        try:
            self._sink(events.from_document(parse_json(entry.body.encode())))
        except Exception as error:
            if isinstance(error, BadInput) or entry.attempts >= self._settings.max_attempts:
                logs.failure("a marker became a dead letter", error, attempts=entry.attempts)
                self._queue.dead_letter(entry, str(error))
                return "dead"
            logs.lasting_failure("will try a marker again", error)
            asked = error.retry_after if isinstance(error, ApiError) else 0
            self._queue.retry(entry, max(asked, backoff(entry.attempts, first=1, longest=300)), str(error))
            return "retried"
        return "done"
