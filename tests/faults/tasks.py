"""Threads that take turns, under a clock that moves only when it is told to."""

import itertools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

from ebbtide.common.ratelimit import RateLimit

NEVER = float("inf")
_THREAD = "task"
_PRODUCT = (
    "ebbtide.agent",
    "ebbtide.controllers",
    "ebbtide.hosts.pump",
    *(f"ebbtide.{name}" for name in ("runtime", "git", "kube", "common")),
)


class Crash(BaseException):
    """Unwinds the thread of a process that has died."""


class Task:
    """One invocation, or one agent."""

    def __init__(self, name, number, ready_at):
        self.name, self.number, self.ready_at, self.dead = name, number, ready_at, False
        self.turn = threading.Semaphore(0)


class Tasks:
    """Stands in for the `time` module too."""

    def __init__(self):
        self.now, self.alive, self.current = float(int(time.time()) + 1), [], None
        self._back, self._error, self._numbers = threading.Semaphore(0), None, itertools.count(1)

    def time(self):
        return self.now

    monotonic = perf_counter = time

    def sleep(self, seconds):
        if not threading.current_thread().name.startswith(_THREAD):
            time.sleep(seconds)
        elif seconds > 0:
            self.pause(seconds)
            self.die_if_dead()

    @contextmanager
    def in_charge(self):
        stand_ins = {
            "time": (time, self),
            "RateLimit": (RateLimit, partial(RateLimit, clock=self.time)),
            "ThreadPoolExecutor": (ThreadPoolExecutor, lambda *_, **__: ThreadPoolExecutor(1, _THREAD)),
        }
        with ExitStack() as patches:
            for module in [module for name, module in list(sys.modules.items()) if name.startswith(_PRODUCT)]:
                for name, (real, ours) in stand_ins.items():
                    if getattr(module, name, None) is real:
                        patches.enter_context(patch.object(module, name, ours))
            try:
                yield
            finally:
                for task in list(self.alive):
                    self.kill(task)
                    self.resume(task)

    def spawn(self, name, work):
        def run():
            task.turn.acquire()
            try:
                work()
            except Crash:
                pass
            except BaseException as error:
                self._error = error
            self.alive.remove(task)
            self._back.release()

        self.alive.append(task := Task(name, next(self._numbers), self.now))
        threading.Thread(target=run, name=f"{_THREAD} {name}", daemon=True).start()
        return task

    def ready(self):
        return [task for task in self.alive if task.ready_at <= self.now]

    def resume(self, task):
        """Returns once the task has paused or ended."""
        self.current = task
        task.turn.release()
        self._back.acquire()
        self.current, error, self._error = None, self._error, None
        if error:
            raise error

    def pause(self, seconds=0):
        """For the current task, or the proxy's thread that serves it."""
        if not (task := self.current).dead:
            task.ready_at = self.now + seconds
            self._back.release()
            task.turn.acquire()

    def kill(self, task):
        """Nothing that it does from now on has any effect."""
        task.dead, task.ready_at = True, self.now

    def die_if_dead(self):
        if self.current.dead:
            raise Crash
