"""One run, from a claimed Update to its result."""

import json
import os
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ebbtide.agent import sources
from ebbtide.agent.engines import tofu
from ebbtide.agent.engines.choice import choose_engine
from ebbtide.agent.engines.engine import Job
from ebbtide.agent.plans.store import PlanStore
from ebbtide.agent.retry import retry
from ebbtide.agent.run import config, env_file, undo
from ebbtide.agent.run.channel import Channel
from ebbtide.agent.run.commands import Commands
from ebbtide.agent.run.config import Value
from ebbtide.agent.run.failure import NeedsAcceptance, RunFailed
from ebbtide.agent.run.interrupt import Interrupt
from ebbtide.agent.run.log import RunLog
from ebbtide.agent.run.result import Result
from ebbtide.agent.run.spec import RunSpec
from ebbtide.agent.sources import modules
from ebbtide.agent.sources.spec import GitSource, ProgramSource, Source, source_of
from ebbtide.agent.state.borrowed import BorrowedState
from ebbtide.agent.state.guard import Guard
from ebbtide.agent.state.location import Location
from ebbtide.agent.state.pod_state import PodState
from ebbtide.agent.state.record import Record
from ebbtide.agent.state.store import ClusterState
from ebbtide.common import logs
from ebbtide.common.errors import EbbtideError
from ebbtide.git.credentials import Credentials, SourceError, read_credentials
from ebbtide.kube.client import Kube
from ebbtide.kube.conditions import Condition
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SECRET, STATEFUL_SET, Kind, Ref
from ebbtide.kube.objects import Obj, digest, encode_data
from ebbtide.pods import environment, specs
from ebbtide.resources import names, outputs
from ebbtide.resources.kinds import PROGRAM, STACK
from ebbtide.resources.outputs import Shape
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView

_OUTPUT_BYTES = 2**20
_MOST_NAMED = 10


def execute(kube: Kube, workspace: WorkspaceView, update: UpdateView, workdir: Path, interrupt: Interrupt) -> Result:
    """Never raises, since whatever happens is this run's result."""
    run = _Run(kube, workspace, update, workdir, interrupt)
    try:
        reason, (message, fields) = runs.SUCCEEDED, run.perform()
    except Exception as error:
        known = runs.SOURCE_UNAVAILABLE if isinstance(error, SourceError) else runs.FAILED
        reason, fields = error.reason if isinstance(error, RunFailed) else known, {}
        if isinstance(error, NeedsAcceptance):
            run.conditions.append(error.finding.condition())
        message = str(error) if isinstance(error, EbbtideError | OSError) else f"The agent failed: {error!r}"
    message = run.log.redact(message)
    run.log.say(f"{reason}: {message}")
    try:
        retry(run.log.save, seconds=10)
    except ApiError as error:
        logs.failure("could not save the log", error)
    return Result(reason, message, run.conditions, fields)


class _Run:
    def __init__(
        self, kube: Kube, workspace: WorkspaceView, update: UpdateView, workdir: Path, interrupt: Interrupt
    ) -> None:
        self._kube, self._workspace, self._update = kube, workspace, update
        self._workdir, self._interrupt = workdir, interrupt
        self.log = RunLog(kube, self._ref(SECRET, names.log_secret(self._update.name)))
        self.conditions: list[Condition] = []
        self._channel = Channel(kube, update, interrupt)
        self._pod_state = PodState(workdir / "cache", lambda path: self._channel.report(runs.left_on_pod([path])))

    def perform(self) -> tuple[str, Obj]:
        stateful_set = self._ref(STATEFUL_SET, self._workspace.name + names.CHILD_SUFFIX)
        pod_spec = retry(lambda: self._kube.request("GET", stateful_set.path))["spec"]["template"]["spec"]
        try:
            return self._run_engine(pod_spec)
        finally:
            self.conditions.append(runs.left_on_pod(self._pod_state.lost_with_pod(pod_spec)))

    def _run_engine(self, pod_spec: Obj) -> tuple[str, Obj]:
        spec = RunSpec.of(self._workspace, self._update)
        spec.check()
        deadline = time.monotonic() + spec.deadline if spec.deadline else None
        env, taken = self._environment(specs.main_container(pod_spec))
        (cache := self._workdir / "cache").mkdir(exist_ok=True)
        undo.restore(cache)
        source = source_of(self._workspace.spec)
        credentials = self._credentials(source)
        project = self._prepare_source(source, credentials)
        engine, guard = choose_engine(spec, project), self._guard(cache, spec)
        values = config.resolve(spec.config, env, project, self.log, taken.outputs)
        if isinstance(source, GitSource):
            self._report_files(source, spec, env, values, is_traceable=engine is tofu)
        inputs = digest(sorted(taken.taken), values, spec.var_files, spec.backend_config)
        plans = PlanStore(self._kube, self._update, guard.cluster_state.parts, self.log, inputs)
        with tempfile.TemporaryDirectory(dir=self._workdir) as temp:
            engine_env = {key: value for key, value in env.items() if not key.startswith("EBBTIDE_")}
            job = Job(
                spec=spec,
                project=project,
                cache=cache,
                temp=Path(temp),
                config=values,
                commands=Commands(project, engine_env, self.log, self._interrupt, deadline),
                cluster_state=guard.cluster_state,
                guard=guard,
                plans=plans,
                pod_state=self._pod_state,
                git_access=partial(modules.git_environment, source, credentials, engine_env, self.log),
                declare_backend=partial(self._declare_backend, guard.cluster_state.ref.name, pod_spec),
            )
            try:
                outcome = engine.run(job)
            finally:
                self.conditions += guard.conditions()
        if counts := plans.counts or outcome.counts:
            self.conditions.append(counts.condition())
        if spec.only_plans:
            reason = "Changes" if outcome.changes else "NoChanges"
            message = f"{outcome.summary} {_some('To change', outcome.changed)}".strip()
            self.conditions.append(Condition(runs.CHANGES_PENDING, outcome.changes, reason, self.log.redact(message)))
        if spec.type != "up" or spec.only_plans:
            return outcome.summary, outcome.fields
        kept = _fitting(outcome.outputs)
        lost = _some("These outputs do not fit a Secret, and were not kept", sorted(outcome.outputs.keys() - kept))
        return f"{outcome.summary} {lost}".strip(), outcome.fields | {"outputs": self._store(kept)}

    def _credentials(self, source: Source | None) -> Credentials:
        auth = source.auth if isinstance(source, GitSource) else None
        credentials = retry(lambda: read_credentials(self._kube, self._update.namespace, auth))
        self.log.hide(filter(None, [credentials.password, credentials.private_key]))
        return credentials

    def _prepare_source(self, source: Source | None, credentials: Credentials) -> Path:
        program = None
        if isinstance(source, ProgramSource):
            program = retry(partial(self._kube.get, self._ref(PROGRAM, source.name)))
        return sources.prepare(source, self._workdir, credentials, program)

    def _report_files(
        self, source: GitSource, spec: RunSpec, env: dict[str, str], values: dict[str, Value], *, is_traceable: bool
    ) -> None:
        """A Pulumi program can import from anywhere, so only a person can say what it uses."""
        settings = [text for name, text in env.items() if name.startswith("TF_")]
        settings += [config.as_text(each.value) for each in values.values() if not each.secret]
        settings += [each.value_from.path for each in spec.config if each.value_from]
        mentioned = self.log.redact("\n".join(settings))
        if (is_traceable or spec.globs) and (files := sources.files_used(source, self._workdir, spec, mentioned)):
            self.conditions.append(files.condition())

    def _guard(self, cache: Path, spec: RunSpec) -> Guard:
        workspace, update = self._workspace, self._update
        record = Record(self._kube, self._ref(SECRET, names.state_record(workspace.name)), update.name)
        record.take(outlives_workspace=workspace.owner(STACK) is not None)
        self._channel.check_wanted()
        ref = self._ref(SECRET, names.state_secret(spec.state_of or workspace.name, update.stack_name))
        store = BorrowedState if spec.state_of else ClusterState
        state = store(self._kube, ref, update.name, partial(self._channel.request_parts, ref))
        return Guard(update, record, state, cache, self.log, self._channel.claim_state)

    def _environment(self, container: Obj) -> tuple[dict[str, str], environment.Environment]:
        """Read afresh, so that a rotated Secret reaches the next run in the same pod. With what it took from those."""
        current = retry(lambda: environment.resolve(self._kube, self._update.namespace, container, os.environ))
        self.log.hide(current.secrets)
        env = environment.without_stale(os.environ, container) | current.values
        added = env_file.variables(env)
        self.log.hide(added.values())  # The file is there for credentials.
        return env | added, current

    def _declare_backend(self, secret: str, pod_spec: Obj, backend: str | None, path: Path | None) -> bool:
        on_pod = path is not None and not specs.outlives_pod(str(path), pod_spec)
        self.conditions.append(Location(backend or "", secret if on_pod or not backend else "").condition())
        return on_pod

    def _store(self, found: dict[str, Value]) -> str:
        """An output that repeats a secret is one, whatever the project says."""
        texts = {name: json.dumps(output.value, ensure_ascii=False) for name, output in found.items()}
        shapes = {
            name: Shape(True, found[name].secret or self.log.redact(text) != text) for name, text in texts.items()
        }
        hidden = sorted(outputs.key_of(name) for name, shape in shapes.items() if shape.is_sensitive)
        ref = self._ref(SECRET, names.outputs_secret(self._update.name))
        patch = {
            "metadata": {"annotations": {names.SECRET_OUTPUTS: json.dumps(hidden)} | outputs.index(shapes)},
            "data": encode_data({outputs.key_of(name): text.encode() for name, text in texts.items()}),
            "immutable": True,
        }
        try:
            retry(lambda: self._kube.patch(ref, patch))
        except ApiError as error:
            raise RunFailed(
                runs.FAILED, f"The changes were made, but the outputs could not be stored: {error}"
            ) from None
        return ref.name

    def _ref(self, kind: Kind, name: str) -> Ref:
        return kind.ref(self._update.namespace, name)


def _fitting(found: dict[str, Value]) -> dict[str, Value]:
    """The smallest first. A name takes room several times over, in annotations that have a limit of their own."""
    sizes = {
        name: len(json.dumps(each.value, ensure_ascii=False).encode(errors="replace"))
        + 8 * len(outputs.key_of(name))
        + 100
        for name, each in found.items()
    }
    room = _OUTPUT_BYTES
    return {name: found[name] for name in sorted(sizes, key=sizes.__getitem__) if (room := room - sizes[name]) >= 0}


def _some(lead: str, items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED} more" * (len(items) > _MOST_NAMED)
    return f"{lead}: {', '.join(each[:200] for each in items[:_MOST_NAMED])}{more}." if items else ""
