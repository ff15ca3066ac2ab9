"""What must hold at every moment, whatever the faults."""

import gzip
import json

from ebbtide.agent.state.snapshot import has_resources
from ebbtide.kube.kinds import CONFIG_MAP, POD, SECRET, STATEFUL_SET
from ebbtide.kube.objects import dig, digest, is_deleting, secret_data
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources import names
from ebbtide.resources.cleanup.deletion import DeletionView
from ebbtide.resources.kinds import CHECKPOINT, STACK, UPDATE, WORKSPACE
from ebbtide.resources.sizing.view import CheckpointView
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView

# The life cycles have at most three Stacks or policies.
MOST_MARKERS = 30


class Violation(AssertionError):
    def __init__(self, rule, detail=""):
        super().__init__(f"{rule}: {detail}")
        self.rule = rule


def require(holds, rule, detail=""):
    if not holds:
        raise Violation(rule, detail)


def samples_in(checkpoint):
    """Each as its pod and time."""
    histories = CheckpointView(checkpoint).histories(Tuning()).values() if checkpoint else ()
    return [(pod, at) for each in histories for pod, track in each.tracks.items() for at in track.cpu_times]


class Rules:
    def __init__(self, run):
        self._run, self._mirror = run, run.mirror
        #: Pods that no function may remove, and how many ConfigMaps cleanup may.
        self.innocent, self.deletes_left = set(), float("inf")
        #: The changes that a person has seen and approved.
        self.approved = set()
        self._deleted = set()

    def check_change(self, change):
        """For what a function or an agent has caused."""
        kind, name, old, new, _ = change
        if old and not is_deleting(old) and (new is None or is_deleting(new)):
            self._check_removal(kind, name, old)
        if kind == CHECKPOINT:
            require(set(samples_in(old)) <= set(samples_in(new)), "no sample is lost", name)
            count = sum(history.count for history in CheckpointView(new).histories(Tuning()).values())
            require(count == len(set(samples_in(new))), "no sample counts twice", name)
        if kind == UPDATE and new and UpdateView(new).outcome == runs.ABORTED and not UpdateView(old).is_complete:
            claim, pod = UpdateView(old).claim, self._mirror.get(POD, new["spec"]["workspaceName"] + names.POD_SUFFIX)
            is_there = pod and claim and pod["metadata"]["uid"] == claim.pod_uid
            require(not is_there or "went away" not in new["status"]["message"], "no live run is aborted", name)
        if kind == UPDATE and old and new and UpdateView(old).is_complete:
            require(old["status"] == new["status"], "a result is final", name)

    def check_start(self, workspace, update):
        running, cap = self._run.node.running(), self._run.functions.settings.max_runs
        require(not cap or len(running) <= cap, "the cap on runs holds", running)
        if update["spec"]["type"] == "up":
            for first in dig(self._mirror.get(STACK, workspace), "spec", "prerequisites") or ():
                require(first["name"] in self._run.node.cloud, "prerequisites run first", workspace)
        if update["spec"]["type"] == "destroy":
            users = [
                each
                for each in self._run.node.cloud
                if f"{workspace}-outputs" in str(dig(self._mirror.get(STACK, each), "spec"))
            ]
            require(not users, "destroys go in reverse order", workspace)

    def check_approved(self, name, steps):
        """Just before the engine takes these steps."""
        mode = dig(self._mirror.get(STACK, name), "metadata", "annotations", names.APPROVAL)
        for step in steps:
            change = step.action, *(json.dumps(each.after) for each in step.differences)
            is_held = mode == "always" or (mode == "destructive" and step.action != "create")
            if is_held and change not in self.approved:
                self._run.fail("nothing unapproved is applied", change)

    def check_copies(self):
        if self._deleted:
            labels = f"{names.POLICY}={digest(self._run.namespace)}"
            copied = {each.record.subject.uid for each in self._run.site.admin.read_all(DeletionView, labels=labels)}
            require(self._deleted <= copied, "what cleanup deletes has a copy", self._deleted - copied)

    def check_queue(self, queue):
        require(queue.depth() <= MOST_MARKERS, "markers stay bounded", [entry.body for entry in queue.entries()][-3:])

    def _check_removal(self, kind, name, old):
        if kind in (WORKSPACE, STATEFUL_SET, POD):
            workspace = name.removesuffix(names.POD_SUFFIX).removesuffix(names.CHILD_SUFFIX)
            assigned = kind == WORKSPACE and WorkspaceView(old).assignment and self._mirror.get(STACK, name)
            require(not assigned and workspace not in self._run.node.running(), "no busy workspace is deleted", name)
        if kind == CONFIG_MAP:
            self.deletes_left -= 1
            require(self.deletes_left >= 0, "maxDeletes holds", name)
            require(self._mirror.get(POD, name) is None, "no live object is deleted", name)
        if kind == CONFIG_MAP and not old["metadata"].get("ownerReferences"):  # A Stack's outputs go with it.
            self._deleted.add(old["metadata"]["uid"])
            self.check_copies()
        if kind == POD:
            require(name not in self.innocent, "no live object is deleted", name)
        if kind == SECRET and (state := secret_data(old).get("tfstate")):
            require(not has_resources(gzip.decompress(state)), "no state is lost", name)
