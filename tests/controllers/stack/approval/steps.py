"""What a reviewer does."""

import json

from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView

ALWAYS, DESTRUCTIVE = {names.APPROVAL: "always"}, {names.APPROVAL: "destructive"}


def held(world, other_than=None):
    """Waits for a plan to be held."""

    def found():
        plan = StackView(world.get(STACK)).held_plan
        return plan if plan and plan != other_than else None

    return world.until(found)


def as_json(world, *args):
    return json.loads(world.cli(*args, "-o", "json").stdout)


def actions(shown):
    return {change["address"]: change["action"] for change in shown["changes"]}
