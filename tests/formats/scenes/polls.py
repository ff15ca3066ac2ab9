"""A poll of a Program has woken the first of the three Stacks that follow it."""

from unittest.mock import patch

from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.sources import poll
from ebbtide.resources import names
from ebbtide.resources.kinds import PROGRAM, STACK
from ebbtide.runtime.hints import Wake


def play(stage):
    stage.create(PROGRAM, "web", program={"variables": {"word": "one"}, "outputs": {"word": "${word}"}})
    for name in "abc":
        stage.create(
            STACK, name, spec={"stack": "dev", "programRef": {"name": "web"}, "prerequisites": [{"name": "z"}]}
        )
        stage.dispatch(Wake("stack", stage.namespace, name).event())
    stage.queue.purge()
    with patch.object(poll, "CHANGES_PER_INVOCATION", 1):
        stage.dispatch(Wake(wakes.POLL, "", stage.get(STACK, "a")["metadata"]["labels"][names.SOURCE]).event())
    stage.freeze(PROGRAM, STACK)
