"""One run, from a claimed Update to its result."""

import json
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ebbtide.agent import config, env_file, source, undo
from ebbtide.agent.asking import Asking
from ebbtide.agent.commands import Commands
from ebbtide.agent.engines import options, pulumi, tofu
from ebbtide.agent.failure import Finding, RunFailed
from ebbtide.agent.job import Job, Outcome, Value
from ebbtide.agent.log import RunLog
from ebbtide.agent.patience import patiently
from ebbtide.agent.pod_state import PodState
from ebbtide.agent.result import Result
from ebbtide.agent.state.guard import Guard
from ebbtide.agent.state.record import Record
from ebbtide.agent.state.store import ClusterState
from ebbtide.common import logs
from ebbtide.common.errors import EbbtideError
from ebbtide.common.times import parse_duration
from ebbtide.git.credentials import SourceError, read_credentials
from ebbtide.kube.client import Kube
from ebbtide.kube.conditions import Condition
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SECRET, STATEFUL_SET, Kind, Ref
from ebbtide.kube.objects import Obj, annotation, encode_data
from ebbtide.pods import environment, specs
from ebbtide.resources import names
from ebbtide.resources.kinds import PROGRAM, STACK
from ebbtide.resources.program import programs
from ebbtide.resources.update import findings, runs


def execute(kube: Kube, workspace: Obj, update: Obj, workdir: Path, interrupt: threading.Event) -> Result:
    """Never raises, since whatever happens is this run's result."""
    run = _Run(kube, workspace, update, workdir, interrupt)
    try:
        reason, (message, fields) = runs.SUCCEEDED, run.perform()
    except Exception as error:
        known = runs.SOURCE_UNAVAILABLE if isinstance(error, SourceError) else runs.FAILED
        reason, fields = error.reason if isinstance(error, RunFailed) else known, {}
        run.facts += [findings.condition(reason, error.id)] if isinstance(error, Finding) else []
        message = str(error) if isinstance(error, EbbtideError | OSError) else f"The agent failed: {error!r}"
    message = run.log.redact(message)
    run.log.say(f"{reason}: {message}")
    try:
        patiently(run.log.save, seconds=10)
    except ApiError as error:
        logs.failure("could not save the log", error)
    return Result(reason, message, run.facts, fields)


class _Run:
    def __init__(self, kube: Kube, workspace: Obj, update: Obj, workdir: Path, interrupt: threading.Event) -> None:
        self._kube, self._workspace, self._update = kube, workspace, update
        self._workdir, self._interrupt = workdir, interrupt
        self._namespace, self._name = update["metadata"]["namespace"], update["metadata"]["name"]
        self.log = RunLog(kube, self._ref(SECRET, names.log_secret(self._name)))
        self.facts: list[Condition] = []
        self._asking = Asking(kube, update, interrupt)
        self._pod_state = PodState(workdir / "cache", lambda path: self._asking.report(runs.left_on_pod([path])))

    def perform(self) -> tuple[str, Obj]:
        stateful_set = self._ref(STATEFUL_SET, self._workspace["metadata"]["name"] + names.CHILD_SUFFIX)
        pod_spec = patiently(lambda: self._kube.request("GET", stateful_set.path))["spec"]["template"]["spec"]
        try:
            return self._run_engine(pod_spec)
        finally:
            self.facts.append(runs.left_on_pod(self._pod_state.lost_with_pod(pod_spec)))

    def _run_engine(self, pod_spec: Obj) -> tuple[str, Obj]:
        kube, spec = self._kube, self._workspace.get("spec", {})
        options.check(self._update["spec"])
        limit = parse_duration(self._option(names.DEADLINE) or "0")
        deadline = time.monotonic() + limit if limit else None
        env = self._environment(specs.main_container(pod_spec))
        credentials = patiently(lambda: read_credentials(kube, self._namespace, spec.get("git", {}).get("auth")))
        self.log.hide(filter(None, [credentials.password, credentials.private_key]))
        stack_name = self._update["spec"]["stackName"]
        stack: Obj = next((each for each in spec.get("stacks", ()) if each["name"] == stack_name), {})
        (cache := self._workdir / "cache").mkdir(exist_ok=True)
        undo.restore(cache)
        project = source.prepare(spec, self._workdir, credentials, self._program(spec))
        engine, guard = self._engine(project), self._guard(cache)
        with tempfile.TemporaryDirectory(dir=self._workdir) as temp:
            engine_env = {key: value for key, value in env.items() if not key.startswith("EBBTIDE_")}
            job = Job(
                spec=self._update["spec"],
                project=project,
                cache=cache,
                temp=Path(temp),
                config=config.resolve(stack.get("config", ()), env, project, self.log),
                may_create_stack=stack.get("create", True),
                commands=Commands(project, engine_env, self.log, self._interrupt, deadline),
                cluster_state=guard.cluster_state,
                guard=guard,
                pod_state=self._pod_state,
                declare_backend=lambda backend, path: self._declare_backend(backend, path, pod_spec),
                secrets_provider=stack.get("secretsProvider", ""),
                environments=tuple(stack.get("environment", ())),
                log_level=spec.get("pulumiLogLevel", 0),
                has_program=not spec.get("projectInfo"),
                expects_no_refresh_changes=annotation(self._update, names.EXPECTS_NO_REFRESH_CHANGES) == "true",
            )
            try:
                outcome = engine(job)
            finally:
                self.facts += guard.facts()
        if self._update["spec"]["type"] == "preview":
            reason = "Changes" if outcome.changes else "NoChanges"
            self.facts.append(Condition(runs.CHANGES_PENDING, outcome.changes, reason, outcome.summary))
        if self._update["spec"]["type"] != "up":
            return outcome.summary, outcome.fields
        return outcome.summary, outcome.fields | {"outputs": self._store(outcome.outputs)}

    def _guard(self, cache: Path) -> Guard:
        name, stack = self._workspace["metadata"]["name"], self._update["spec"]["stackName"]
        record = Record(self._kube, self._ref(SECRET, names.state_record(name)), self._name)
        record.take(outlives_workspace=STACK.owner_of(self._workspace) is not None)
        self._asking.check_wanted()
        ref = self._ref(SECRET, names.state_secret(name, stack))
        state = ClusterState(self._kube, ref, self._name, partial(self._asking.for_parts, ref))
        return Guard(self._update, record, state, cache, self.log, self._asking.for_claim)

    def _program(self, spec: Obj) -> Obj | None:
        name = programs.named_by(spec)
        return patiently(lambda: self._kube.get(self._ref(PROGRAM, name))) if name else None

    def _environment(self, container: Obj) -> dict[str, str]:
        """Read afresh, so that a rotated Secret reaches the next run in the same pod."""
        current = patiently(lambda: environment.resolve(self._kube, self._namespace, container, os.environ))
        self.log.hide(current.secrets)
        env = environment.without_stale(os.environ, container) | current.values
        added = env_file.variables(env)
        self.log.hide(added.values())  # The file is there for credentials.
        return env | added

    def _engine(self, project: Path) -> Callable[[Job], Outcome]:
        chosen = (self._option(names.ENGINE) or "").strip().lower()
        if chosen == "pulumi" or (not chosen and pulumi.project_file(project)):
            return pulumi.run
        if not chosen and not tofu.recognises(project):
            raise SourceError("the project's folder has no Pulumi.yaml, *.tf or *.tofu file; check repoDir")
        if fields := annotation(self._workspace, names.PULUMI_ONLY):
            raise RunFailed(runs.SPEC_INVALID, f"{fields}: has no meaning for OpenTofu, which this project uses")
        return tofu.run

    def _declare_backend(self, backend: str, path: Path | None, pod_spec: Obj) -> bool:
        on_pod = path is not None and not specs.outlives_pod(str(path), pod_spec)
        copy = names.state_secret(self._workspace["metadata"]["name"], self._update["spec"]["stackName"])
        where = f"{backend} on the pod's disk, and is copied to the Secret {copy} after each run" if on_pod else backend
        self.facts = [
            Condition(runs.STATE_DURABLE, True, "Copied" if on_pod else "Durable", f"The state is in {where}.")
        ]
        return on_pod

    def _store(self, outputs: dict[str, Value]) -> str:
        """An output that repeats a secret is one, whatever the project says."""
        keys = {name: re.sub(r"[^-._a-zA-Z0-9]", "_", name) for name in outputs}
        data = {keys[name]: json.dumps(output.value, ensure_ascii=False) for name, output in outputs.items()}
        hidden = {keys[name] for name, output in outputs.items() if output.secret}
        hidden |= {key for key, text in data.items() if self.log.redact(text) != text}
        ref = self._ref(SECRET, names.outputs_secret(self._name))
        patch = {
            "metadata": {"annotations": {names.SECRET_OUTPUTS: json.dumps(sorted(hidden))}},
            "data": encode_data({key: text.encode() for key, text in data.items()}),
            "immutable": True,
        }
        try:
            patiently(lambda: self._kube.patch(ref, patch))
        except ApiError as error:
            raise RunFailed(
                runs.FAILED, f"The changes were made, but the outputs could not be stored: {error}"
            ) from None
        return ref.name

    def _option(self, key: str) -> str | None:
        return annotation(self._update, key) or annotation(self._workspace, key)

    def _ref(self, kind: Kind, name: str) -> Ref:
        return kind.ref(self._namespace, name)
