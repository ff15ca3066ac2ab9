"""From what Lambda hands a function, SQS records or a scheduled tick, to the dispatcher and back."""

import os
from dataclasses import dataclass
from typing import Any, Protocol

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.hosts.aws.records import PushedQueue
from ebbtide.hosts.aws.settings import LambdaSettings
from ebbtide.hosts.aws.sign_in import sign_in
from ebbtide.hosts.pump import Pump
from ebbtide.kube import kubeconfig
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj
from ebbtide.runtime.controller import Context, Controller, settings_of
from ebbtide.runtime.dispatch import Dispatcher
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.hints import Resync

_RECONCILE_SECONDS = 10
_SPARE_SECONDS = 5


class Invocation(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...


@dataclass(frozen=True)
class _Parts:
    settings: LambdaSettings
    queue: PushedQueue
    dispatcher: Dispatcher


def longest_step(controller: Controller[Any], settings: LambdaSettings) -> float:
    return max([_RECONCILE_SECONDS, *(job.seconds(settings) for job in controller.jobs)])


class EventHandler:
    """Whatever it raises fails the whole batch, so nothing is acknowledged unhandled."""

    def __init__(self, controller: Controller[Any]) -> None:
        self._controller = controller
        self._parts: _Parts | None = None

    def __call__(self, event: Obj, invocation: Invocation) -> Obj:
        try:
            parts = self._parts = self._parts or self._set_up()
            if "Records" in event:
                return {"batchItemFailures": [{"itemIdentifier": id_} for id_ in self._take(parts, event, invocation)]}
            if event.get("detail-type") != "Scheduled Event":
                raise BadInput("expected an SQS event or a scheduled one")
            self._dispatch(parts, Resync().event())
        except EbbtideError as error:
            # Lambda logs the exception, and its causes would hide the one line that matters.
            raise EbbtideError(str(error)) from None
        return {}

    def _set_up(self) -> _Parts:
        settings = settings_of([self._controller], LambdaSettings).from_variables(os.environ)
        logs.configure(settings.log_level)
        if not settings.queue or not settings.queue.startswith(("sqs://", "https://", "http://")):
            raise BadInput("EBBTIDE_QUEUE must be the URL of this function's SQS queue")
        queue = PushedQueue(settings.queue)
        context = Context(kubeconfig.connect(settings, sign_in(settings)), settings)
        return _Parts(settings, queue, Dispatcher(context, [self._controller], queue.put))

    def _take(self, parts: _Parts, event: Obj, invocation: Invocation) -> list[str]:
        """The ids of the records that failed or were not reached. Lambda deletes the others."""
        pump, unfinished = Pump(parts.queue, lambda marker: self._dispatch(parts, marker), parts.settings), []
        needed = 1000 * (longest_step(self._controller, parts.settings) + _SPARE_SECONDS)
        for number, record in enumerate(event["Records"]):
            try:
                if (entry := parts.queue.take_record(record)) is None:
                    continue
                late = number > 0 and invocation.get_remaining_time_in_millis() < needed
                if not (parts.queue.defer(entry) if late else pump.attempt(entry) == "retried"):
                    continue
            except EbbtideError as error:
                logs.failure("could not settle a record", error)
            unfinished.append(record["messageId"])
        return unfinished

    def _dispatch(self, parts: _Parts, event: CloudEvent) -> None:
        try:
            parts.dispatcher(event)
        except ApiError as error:
            if error.code == 401:  # The secret may have been rotated.
                self._parts = None
            raise
