"""A host that runs no function by itself, and objects in the state that the functions would have left them in."""

import html
import json
import re
import time
from contextlib import contextmanager

import urllib3
from ebbtide.controllers.stack.verdict import Verdict, status_for
from ebbtide.controllers.stack.wish import read_wish

from ebbtide.common.times import format_time
from ebbtide.controllers.stack import usage
from ebbtide.hosts.serve import serving
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import encode_data
from ebbtide.recommender.history import History
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE
from ebbtide.resources.update import runs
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


def text_of(page, panel):
    found = re.search(rf'(?s)<(section|div) id="{panel}">(.*?)</\1>', page)
    return " ".join(html.unescape(re.sub("<[^>]*>", "", re.sub("</t[dh]>", " ", found[2]))).split()) if found else ""


@contextmanager
def hosting(config, folder, events=True, **settings):
    settings = AllSettings(**{"kubeconfig": str(config), "port": 0, "queue": f"sqlite:///{folder}/queue.db"} | settings)
    context = Context(kubeconfig.connect(settings), settings)
    with serving(context, watch=False, pump=False, sweep=False, events=events) as url:
        yield Host(url, settings)


def stack(world, name, *verdict, annotations=None, spec=None, **more):
    world.create(STACK, name, {"annotations": annotations or {}}, spec=SPEC | (spec or {}))
    return judge(world, name, *verdict, **more)


def judge(world, name, state="Ready", message="The last up succeeded.", *, workspace=None, run="", facts=()):
    found = world.get(STACK, name)
    last = {"name": run or f"{name}-1", "type": "up", "state": "succeeded", "lastResyncTime": format_time(time.time())}
    verdict = Verdict(state, "Judged", message, ("Retained", ""), facts, {"lastUpdate": last})
    return world.kube.set_status(STACK.ref_to(found), found, status_for(found, verdict, workspace, time.time()))


def run(world, stack_name, name, log, outcome=runs.SUCCEEDED, message="", ended=None):
    ended, spec = ended or time.time(), {"workspaceName": stack_name, "stackName": "dev", "type": "up"}
    update = world.create(UPDATE, name, {"labels": {names.STACK_LABEL: stack_name}}, spec=spec)
    update["status"] = runs.claimed(update, "pod", "agent", ended - 12)
    world.kube.set_status(UPDATE.ref_to(update), update, runs.finished(update, outcome, message, ended))
    owned = {"ownerReferences": [UPDATE.owner_reference(update)]}
    world.create(SECRET, names.log_secret(name), owned, data=encode_data({"log": log}))


def history(*samples):
    """One sample an hour until now, each of millicores and MiB."""
    made = History.new(AllSettings().tuning)
    for hours, (millicores, mebibytes) in enumerate(samples, 1 - len(samples)):
        made.add_cpu("runs", at := time.time() + 3600 * hours, millicores)
        made.add_memory("runs", at, mebibytes * 2**20)
    return made


def sized_stack(world, name, *samples, annotations=None):
    """Its recommendation comes from the function's own rule."""
    notes = {names.SIZING: "auto", names.USAGE: json.dumps(history(*samples).save())} | (annotations or {})
    made = stack(world, name, annotations=notes)
    return judge(world, name, facts=[usage.judge(made, read_wish(made), None, None, AllSettings()).condition])
