"""What `/readyz` tries. Each raises, with one line, if events could not be handled now."""

from collections.abc import Sequence

from ebbtide.runtime import metrics
from ebbtide.runtime.function import Context, Function
from ebbtide.runtime.queues import Queue


def probe_queue(queue: Queue) -> None:
    metrics.QUEUE_DEPTH.labels("pending").set(queue.depth())
    metrics.QUEUE_DEPTH.labels("dead").set(queue.depth(dead=True))


def probe_cluster(context: Context, functions: Sequence[Function]) -> None:
    for kind in dict.fromkeys(function.kind for function in functions if not function.kind.optional):
        context.kube.page(kind, context.settings.watch_namespace or "", limit=1, metadata_only=True)
