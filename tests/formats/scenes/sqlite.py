"""A marker in each state: due, a timer, to be retried, and dead."""

from ebbtide.runtime.hints import Wake


def fill(queue):
    def marker(name):
        return Wake("stack", "team", name).event()

    queue.put(marker("dead"))
    queue.dead_letter(*queue.receive(1, 30), "the API server said no")
    queue.put(marker("retried"))
    queue.retry(*queue.receive(1, 30), 600, "not now")
    queue.put(marker("timer"), 3600)
    queue.put(marker("due"))


def play(stage):
    fill(stage.queue)
    stage.save_queue()
