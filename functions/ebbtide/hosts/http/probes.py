"""What `/readyz` tries. Each raises, with one line, if events could not be handled now."""

from ebbtide.kube.errors import ApiError
from ebbtide.runtime import metrics
from ebbtide.runtime.controller import Context, Controllers
from ebbtide.runtime.queues import Queue
from ebbtide.runtime.settings import HostSettings


def probe_queue(queue: Queue) -> None:
    queue.check()
    metrics.QUEUE_DEPTH.labels("pending").set(queue.depth())
    metrics.QUEUE_DEPTH.labels("dead").set(queue.depth(dead=True))


def probe_cluster(context: Context[HostSettings], controllers: Controllers) -> None:
    kinds = [each.kind for controller in controllers for each in controller.reconcilers]
    for kind in dict.fromkeys(kind for kind in kinds if kind and not kind.optional):
        try:
            context.kube.page(kind, context.settings.watch_namespace or "", limit=1, metadata_only=True)
        except ApiError as error:
            if not error.asks_for_pause:  # Work on the other kinds goes on.
                raise
