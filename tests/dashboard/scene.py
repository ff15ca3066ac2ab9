"""A host that runs no controller by itself, and objects as the controllers would have left them."""

import html
import json
import re
import time
from contextlib import contextmanager

import urllib3

from ebbtide.common.times import format_time
from ebbtide.controllers.stack import sizing
from ebbtide.controllers.stack.decision import Decision, Standing
from ebbtide.controllers.stack.desired import desired_or_error
from ebbtide.controllers.stack.observed import Observed
from ebbtide.controllers.stack.status.conditions import status_for
from ebbtide.hosts.serve import serving
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import encode_data
from ebbtide.recommender.history import History
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import Claim
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime.controller import Context
from tests.support.waiting import until

SPEC = {"stack": "dev", "projectRepo": "https://git.invalid/infra.git", "commit": "a" * 40}


class Host:
    def __init__(self, url, settings):
        self.url, self.settings = url.replace("0.0.0.0", "127.0.0.1"), settings

    def get(self, path="/", **headers):
        return urllib3.request("GET", self.url + path, headers=headers, retries=False, timeout=60)

    def text(self, panel, query=""):
        answer = self.get(f"/?{query}")
        assert answer.status == 200, answer.data
        return text_of(answer.data.decode(), panel)

    def shows(self, panel, words, query=""):
        """Waits for the words, and gives the panel's text."""
        return until(lambda: words in (text := self.text(panel, query)) and text, lambda: self.text(panel, query), 40)


def lists_of(proxy, kind):
    return [each for each in proxy.requests if each.path.endswith(f"/{kind.plural}") and not each.is_watch]


def text_of(page, panel):
    found = re.search(rf'(?s)<(section|div) id="{panel}">(.*?)</\1>', page)
    return " ".join(html.unescape(re.sub("<[^>]*>", "", re.sub("</t[dh]>", " ", found[2]))).split()) if found else ""


@contextmanager
def hosting(config, folder, events=True, **settings):
    settings = AllSettings(**{"kubeconfig": str(config), "port": 0, "queue": f"sqlite:///{folder}/queue.db"} | settings)
    context = Context(kubeconfig.connect(settings), settings)
    with serving(context, watch=False, pump=False, resync=False, events=events) as url:
        yield Host(url, settings)


def stack(world, name, *state, annotations=None, spec=None, **more):
    world.create(STACK, name, {"annotations": annotations or {}}, spec=SPEC | (spec or {}))
    return set_state(world, name, *state, **more)


def set_state(world, name, state="Ready", message="The last up succeeded.", *, workspace=None, run=""):
    """The conditions, and any recommendation, come from the controller's own rules."""
    last = {"name": run or f"{name}-1", "type": "up", "state": "succeeded", "lastResyncTime": format_time(time.time())}
    found = StackView(world.get(STACK, name))
    ran, desired = found.with_status(found.status | {"lastUpdate": last}), desired_or_error(found)
    sized = sizing.recommend(found, desired, None, None, AllSettings())
    observed = Observed(time.time(), ran, desired, workspace and WorkspaceView(workspace), sizing=sized)
    decision = Decision(Standing(state, "Decided", message, ("Retained", "")))
    return world.kube.set_status(found.ref, found.raw, status_for(observed, decision))


def run(world, stack_name, name, log, outcome=runs.SUCCEEDED, message="", ended=None):
    ended, spec = ended or time.time(), {"workspaceName": stack_name, "stackName": "dev", "type": "up"}
    update = UpdateView(world.create(UPDATE, name, {"labels": {names.STACK_LABEL: stack_name}}, spec=spec))
    claimed = update.with_status(update.status_claimed(Claim("agent", "pod"), ended - 12))
    world.kube.set_status(update.ref, update.raw, claimed.status_complete(outcome, message, ended))
    owned = {"ownerReferences": [update.owner_reference()]}
    world.create(SECRET, names.log_secret(name), owned, data=encode_data({"log": log}))


def history(*samples):
    """One sample an hour until now, each of millicores and MiB."""
    made = History.new(AllSettings())
    for hours, (millicores, mebibytes) in enumerate(samples, 1 - len(samples)):
        made.add_cpu("runs", at := time.time() + 3600 * hours, millicores)
        made.add_memory("runs", at, mebibytes * 2**20)
    return made


def sized_stack(world, name, *samples, annotations=None):
    sized = {names.SIZING: "auto", names.USAGE: json.dumps(history(*samples).save())}
    return stack(world, name, annotations=sized | (annotations or {}))
