"""A Stack's Workspace. It names the Secrets that it needs, and never holds a secret itself."""

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack.render import backend
from ebbtide.controllers.stack.render.metadata import child_metadata
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, compact, digest, encode_data
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.resources.outputs import key_of
from ebbtide.resources.stack.schema import ResourceRef, StackSpec
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.workspace.schema import SOURCES
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime import children

# What decides a run's effect. Elsewhere a webhook may have its say without holding the run up.
_ESSENTIAL = (*SOURCES, "stacks")
_PULUMI_ONLY = ("backend", "access_token_secret", "secrets_provider", "environment", "run_program")
_GIT_AUTH_SECRET_KEYS = {
    "sshPrivateKey": "sshPrivateKey",
    "token": "accessToken",
    "username": "username",
    "password": "password",
}


def workspace(stack: StackView, spec: StackSpec, *, reclaimable: bool) -> Obj:
    namespace = stack.namespace
    config, config_env = _config(stack, spec)
    git = compact(
        url=spec.project_repo,
        ref=spec.commit or spec.branch,
        dir=spec.repo_dir,
        shallow=spec.shallow or None,
        auth=_git_auth(spec, namespace),
    )
    selected = compact(
        name=spec.stack,
        config=config,
        create=False if spec.use_local_stack_only else None,
        secretsProvider=spec.secrets_provider,
        environment=spec.environment,
    )
    base = compact(
        serviceAccountName=spec.service_account_name,
        git=git if spec.project_repo else None,
        env=[*_env(stack, spec), *config_env],
        envFrom=[
            *({"configMapRef": {"name": name}} for name in spec.envs),
            *({"secretRef": {"name": name}} for name in spec.env_secrets),
        ],
        stacks=[selected],
    )
    patch = dict(spec.workspace_template.spec) if spec.workspace_template else {}
    # Passed on untouched, so that its `$patch` directives reach the merge with the pod.
    pod_template = compact(podTemplate=patch.pop("podTemplate", None))
    merged = merge(base, patch, "spec.workspaceTemplate.spec")
    if "envFrom" in base and isinstance(patch.get("envFrom"), list):  # A merge would replace this list.
        merged["envFrom"] = [*base["envFrom"], *patch["envFrom"]]
    pulumi_only = [f"spec.{StackSpec.model_fields[field].alias}" for field in _PULUMI_ONLY if getattr(spec, field)]
    metadata = child_metadata(
        stack,
        spec.workspace_template,
        labels={names.RECLAIMABLE: "true" if reclaimable else None},
        annotations={key: stack.annotations.get(key) for key in names.PASSED_TO_WORKSPACE}
        | {names.PULUMI_ONLY: ", ".join(pulumi_only)},
    )
    return WORKSPACE.new(metadata, spec=merged | pod_template)


def for_existing_stacks(wanted: Obj, spec: StackSpec) -> Obj:
    """The Workspace, told to create no stack in its backend."""
    stacks = wanted["spec"].get("stacks") or [{"name": spec.stack}]
    return wanted | {"spec": wanted["spec"] | {"stacks": [each | {"create": False} for each in stacks]}}


def is_as_wanted(live: WorkspaceView, wanted: Obj) -> bool:
    essential = {key: wanted["spec"].get(key) for key in _ESSENTIAL}
    return children.is_current(wanted, live) and children.contains(live.spec, essential)


def inline_secrets(stack: StackView, spec: StackSpec) -> Obj | None:
    """The Secret for the values that stand in the Stack itself."""
    values = spec.secrets | {key: ref.text for key, ref in spec.secrets_ref.items()}
    data = {digest(key): value.encode() for key, value in values.items() if value is not None}
    if url := backend.secret_url(spec):
        data[backend.VARIABLE] = url.encode()
    if not data:
        return None
    metadata = child_metadata(stack, None, labels={}, annotations={})
    return SECRET.new(metadata | {"name": names.inline_secrets(stack.name)}, data=encode_data(data))


def _env(stack: StackView, spec: StackSpec) -> list[Obj]:
    namespace, inline = stack.namespace, names.inline_secrets(stack.name)
    env: dict[str, Obj] = {backend.VARIABLE: {"value": spec.backend}} if spec.backend else {}
    if spec.access_token_secret:
        env["PULUMI_ACCESS_TOKEN"] = _from_secret({"name": spec.access_token_secret, "key": "accessToken"})
    for name, ref in sorted(spec.env_refs.items()):
        literal = ref.text is not None
        env[name] = {"value": ref.text} if literal else _from_secret(_selector(ref, namespace, f"envRefs.{name}"))
    if backend.secret_url(spec):
        env[backend.VARIABLE] = _from_secret({"name": inline, "key": backend.VARIABLE})
    return [{"name": name} | source for name, source in env.items()]


def _config(stack: StackView, spec: StackSpec) -> tuple[list[Obj], list[Obj]]:
    """The config, and the variables that bring its values to the agent. For one key, the later field wins."""
    config = {key: {"value": value} for key, value in sorted(spec.config.items()) if value is not None}
    env: list[Obj] = []
    for key, entry in sorted(spec.config_ref.items()):
        name = f"EBBTIDE_CONFIG_{digest(key).upper()}"
        env.append({"name": name, "valueFrom": {"configMapKeyRef": {"name": entry.name, "key": key_of(entry.key)}}})
        config[key] = {"valueFrom": compact(env=name, json=entry.as_json or None)}
    for key in sorted(spec.secrets | spec.secrets_ref):
        name, ref = f"EBBTIDE_SECRET_{digest(key).upper()}", spec.secrets_ref.get(key)
        selector = {"name": names.inline_secrets(stack.name), "key": digest(key)}
        if ref and ref.text is None:
            selector = _selector(ref, stack.namespace, f"secretsRef.{key}")
        env.append({"name": name} | _from_secret(selector))
        config[key] = {"secret": True, "valueFrom": {"env": name}}
    return [{"key": key} | item for key, item in config.items()], env


def _git_auth(spec: StackSpec, namespace: str) -> Obj:
    def select(parent: str, **refs: tuple[str, ResourceRef | None]) -> Obj:
        return {key: _selector(ref, namespace, f"gitAuth.{parent}{path}") for key, (path, ref) in refs.items() if ref}

    if (auth := spec.git_auth) is None:
        keys = _GIT_AUTH_SECRET_KEYS if spec.git_auth_secret else {}
        return {field: {"name": spec.git_auth_secret, "key": key, "optional": True} for field, key in keys.items()}
    if ssh := auth.ssh_auth:
        return select(
            "sshAuth.", sshPrivateKey=("sshPrivateKey", ssh.ssh_private_key), password=("password", ssh.password)
        )
    if basic := auth.basic_auth:
        return select("basicAuth.", username=("userName", basic.user_name), password=("password", basic.password))
    if app := auth.github_app:
        refs = {"appID": app.app_id, "installationID": app.installation_id, "privateKey": app.private_key}
        return {"githubApp": select("githubApp.", **{key: (key, ref) for key, ref in refs.items()})}
    return select("", token=("accessToken", auth.access_token))


def _selector(ref: ResourceRef, namespace: str, path: str) -> Obj:
    if ref.type != "Secret" or ref.secret is None:
        raise BadInput(f"spec.{path}.type: must be Secret, so that the value is not copied into the Workspace")
    if ref.secret.namespace not in ("", namespace):
        raise BadInput(f"spec.{path}.secret.namespace: must be the Stack's own namespace")
    return {"name": ref.secret.name, "key": key_of(ref.secret.key)}


def _from_secret(selector: Obj) -> Obj:
    return {"valueFrom": {"secretKeyRef": selector}}
