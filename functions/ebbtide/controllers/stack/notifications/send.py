"""Sends one notification, from what the Stack's status says now."""

import html
import json

import urllib3

from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.stack.notifications.changes import DRIFT, FAILED, HELD, STALLED
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj, compact, digest
from ebbtide.resources.stack.view import AWAITING_APPROVAL, DRIFTED, StackView
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import NOTIFICATION_PREFIX
from ebbtide.runtime.plan import Plan

SECONDS = 10
_CONDITIONS = {HELD: AWAITING_APPROVAL, STALLED: "Stalled", DRIFT: DRIFTED}
_WORDS = {HELD: "waits for approval", FAILED: "failed", STALLED: "is stalled", DRIFT: "has drifted"}


def step(context: Context[StackSettings], applier: Applier, key: Key, progress: Obj) -> Plan:
    """Nothing is sent about what is over."""
    url, topic = context.settings.notify_url, str(progress.get("topic"))
    stack = context.kube.read(StackView, *key) if url and not applier.dry_run else None
    if url and stack and (data := describe(stack, topic)):
        headers = {
            "ce-specversion": "1.0",
            "ce-id": digest(stack.uid, topic, progress.get("version"), length=32),
            "ce-source": "/ebbtide",
            "ce-type": f"{NOTIFICATION_PREFIX}{topic}.v1",
            "ce-subject": f"{stack.namespace}/{stack.name}",
            "Content-Type": "application/json",
        }
        _post(url, headers, json.dumps(data))
    return Plan()


def describe(stack: StackView, topic: str) -> Obj | None:
    last, held = stack.last_update, stack.held_plan
    found = stack.condition(_CONDITIONS[topic]) if topic in _CONDITIONS else None
    if topic == FAILED and last:
        found = Condition(topic, not stack.has_succeeded, stack.failure_reason, last.message)
    if not (found and found.status):
        return None
    message = found.message.partition("\n\n")[0]
    return compact(
        namespace=stack.namespace,
        name=stack.name,
        reason=found.reason,
        message=message,
        plan=held and held.id,
        commit=held.commit if held else last and last.last_attempted_commit,
        # Chats show this field. To them, `<!channel>` would be a command.
        text=html.escape(f"Stack {stack.namespace}/{stack.name} {_WORDS[topic]}. {message}", quote=False),
    )


def _post(url: str, headers: dict[str, str], body: str) -> None:
    """No error repeats the URL or the answer, which may quote it."""
    try:
        answer = urllib3.request(
            "POST", url, body=body, headers=headers, timeout=SECONDS, retries=False, preload_content=False
        )
    except urllib3.exceptions.HTTPError as error:
        raise EbbtideError(f"no answer from --notify-url: {type(error).__name__}") from None
    answer.close()
    if not 200 <= answer.status < 300:
        raise EbbtideError(f"--notify-url answered {answer.status}")
