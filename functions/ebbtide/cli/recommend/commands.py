"""`ebbtide recommend`: what containers request, use and should request."""

import itertools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import as_yaml, plain, report, warn
from ebbtide.cli.recommend import files, sources, targets
from ebbtide.cli.recommend.advice import Workload
from ebbtide.cli.recommend.patches import patch_for
from ebbtide.cli.recommend.report import combined, table
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.settings import Settings
from ebbtide.controllers import sizing
from ebbtide.controllers.sizing import SizingSettings
from ebbtide.kube.client import Kube
from ebbtide.kube.objects import Obj
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources.kinds import VPA
from ebbtide.resources.sizing.view import VpaView
from ebbtide.resources.sizing.workloads import WorkloadView

_CAPS = ("container_recommendation_max_allowed_cpu", "container_recommendation_max_allowed_memory")
#: A file has no kills, and its history does not expire.
_NOT_FOR_FILES = ("oom_bump_up_ratio", "oom_min_bump_up_bytes", "memory_aggregation_interval_count")
_ARITHMETIC = [name for name in Tuning.model_fields if name not in (*_NOT_FOR_FILES, *Settings.model_fields)]
_HISTORY = ("prometheus_", "history_", "container_name", "container_pod")
_PROMETHEUS = [name for name in SizingSettings.model_fields if name.startswith(_HISTORY)]


@click.command()
@click.argument("name", required=False, metavar="[NAME | KIND/NAME]")
@files.options
@click.option("--patch", is_flag=True, help="Print patches that set the requests, for kustomize or kubectl patch.")
@click.option(
    "--manifest",
    type=click.Path(path_type=Path),
    help="With --patch: the workloads as they are committed, for their names and limits.",
)
@click.option("--raise-limits", is_flag=True, help="With --patch: raise a limit that is below the advice.")
@click.option(
    "--omit-namespace", is_flag=True, help="With --patch: for a kustomization that sets the namespace itself."
)
@click.option("--export-checkpoints", is_flag=True, help="Print the histories as the VPA's own checkpoints.")
@options.namespace
@click.option("-A", "--all-namespaces", is_flag=True, help="Those of every namespace.")
@options.output
@options.with_settings(
    *options.CLUSTER,
    *_ARITHMETIC,
    *_CAPS,
    *_PROMETHEUS,
    of=SizingSettings,
    history_resolution="5m",
    prometheus_cadvisor_job_name="",
)
def recommend(
    settings: SizingSettings,
    name: str | None,
    patch: bool,
    manifest: Path | None,
    raise_limits: bool,
    omit_namespace: bool,
    export_checkpoints: bool,
    namespace: str | None,
    all_namespaces: bool,
    output: str,
    **of_files: Any,
) -> None:
    """Show what containers request, use and should request.

    It reports on one workload or on all of a namespace: from Prometheus if you give --prometheus-address or KIND/NAME,
    from files of samples, or else from VerticalPodAutoscalers. To those, their recommender has applied its own
    percentiles and margins.
    """
    given = files.Files(**of_files)
    asks_prometheus = "/" in (name or "") or "prometheus_address" in settings.model_fields_set
    if given and (export_checkpoints or all_namespaces):
        raise click.UsageError("--samples needs no cluster, so it cannot go with -A or --export-checkpoints")
    if (name and all_namespaces) or (patch and export_checkpoints):
        raise click.UsageError("give only one of NAME and -A, and of --patch and --export-checkpoints")
    committed = targets.in_file(manifest) if manifest else None
    if given:
        workloads = given.advice(settings, name, namespace)
    else:
        kube, namespace = lookup.connect(settings, namespace)
        namespace = "" if all_namespaces else namespace
        if export_checkpoints:
            return _export(kube, _vpas(kube, namespace, name), settings, output)
        read = _from_prometheus if asks_prometheus else _from_vpas
        workloads = read(kube, settings, namespace, name)
        for workload in workloads if patch else ():
            workload.target = workload.target or _target(kube, workload)
    if patch:
        _choose_targets(workloads, committed, name)
        return _print_patches(workloads, settings, output, raise_limits=raise_limits, omit_namespace=omit_namespace)
    return _print(workloads, output, is_one_vpa=bool(name and workloads[0].vpa))


def _from_prometheus(kube: Kube, settings: SizingSettings, namespace: str, name: str | None) -> list[Workload]:
    if not (among := sizing.find_workloads(kube, namespace)):
        lookup.check_namespace(kube, namespace)
        raise EbbtideError(f"there is no workload in {namespace or 'any namespace'}")
    wanted = targets.named(among, name, namespace) if name else among
    found = list(sources.from_prometheus(kube, settings, wanted, among))
    if not any(each.containers for each in found):
        labels = "--prometheus-cadvisor-job-name, --container-namespace-label and the like"
        raise EbbtideError(f"Prometheus has no {settings.history_memory_metric} for these pods; check {labels}")
    return found


def _from_vpas(kube: Kube, settings: SizingSettings, namespace: str, name: str | None) -> list[Workload]:
    return [each for group in _vpas(kube, namespace, name) for each in sources.from_cluster(kube, *group, settings)]


def _vpas(kube: Kube, namespace: str, name: str | None) -> list[tuple[str, list[VpaView]]]:
    """By namespace."""
    found = sizing.find_vpas(kube, namespace, name)
    groups = [(key, list(group)) for key, group in itertools.groupby(found, lambda vpa: vpa.namespace)]
    if not groups:
        lookup.check_namespace(kube, namespace)
        missing = " ".join(filter(None, (VPA.name, name, "in", namespace or "any namespace")))
        remedy = "; give --prometheus-address URL or --samples FILE, or create one as in examples/sizing"
        raise EbbtideError(f"there is no {missing}{(name and lookup.nearest(kube, VPA, namespace, name)) or remedy}")
    return groups


def _export(kube: Kube, groups: list[tuple[str, list[VpaView]]], settings: SizingSettings, output: str) -> None:
    found = [v3 for group in groups for v3 in sizing.export_checkpoints(kube, *group, settings, time.time())]
    if not found:
        raise EbbtideError("none of these VPAs has a checkpoint of Ebbtide's")
    report(output, {"apiVersion": "v1", "kind": "List", "items": found}, lambda: as_yaml(found).rstrip())


def _target(kube: Kube, workload: Workload) -> WorkloadView | None:
    reference = workload.vpa and workload.vpa.target
    if (
        reference
        and (kind := reference.workload_kind)
        and (found := kube.get(kind.ref(workload.namespace, reference.name)))
    ):
        return WorkloadView(found, kind)
    workload.problem = f"its {reference} does not exist, or is no built-in kind of workload"
    return None


def _choose_targets(workloads: Sequence[Workload], committed: list[WorkloadView] | None, name: str | None) -> None:
    if committed and name and "/" in name:
        committed = targets.named(committed, name, "the manifests")
    for workload in workloads:
        if committed:
            its_name = workload.target.name if workload.target else workload.name
            only = committed[0] if len(workloads) == len(committed) == 1 and not its_name else None
            workload.target, workload.cautions = targets.matching(committed, workload.namespace, its_name) or only, ()
            workload.problem = f"the manifests have no workload {its_name}" if not workload.target else workload.problem
        elif not (workload.target or workload.vpa):
            raise BadInput(
                "a patch needs the workload's name and limits; give --manifest FILE, or else KIND/NAME and either "
                "--no-limits or the columns cpu_limit and memory_limit"
            )


def _print(workloads: Sequence[Workload], output: str, *, is_one_vpa: bool) -> None:
    report(output, workloads[0].recommendation if is_one_vpa else combined(workloads), lambda: table(workloads))
    for workload in workloads:
        for container in workload.containers:
            if is_one_vpa and output != "table":  # Its status is printed as it is.
                click.echo(plain(f"{container.history}."), err=True)
            for warning in container.warnings(container.target):
                warn(workload.about(warning))


def _print_patches(workloads: Sequence[Workload], settings: SizingSettings, output: str, **how: bool) -> None:
    bodies, texts = list[Obj](), []
    for workload in workloads:
        if not (workload.target and workload.containers):
            warn(workload.about(f"no patch, as {workload.problem}"))
            continue
        if owner := workload.target.controller:
            warn(workload.about(f"no patch, as {owner} would undo it"))
            continue
        body, histories, warnings = patch_for(workload, workload.target, settings.max_allowed, **how)
        for warning in warnings:
            warn(workload.about(warning))
        if body and any((each["kind"], each["metadata"]) == (body["kind"], body["metadata"]) for each in bodies):
            raise BadInput(f"several workloads would patch {body['kind']} {workload.target.name}; give -n or KIND/NAME")
        if body:
            comments = [" ".join(plain(f"# {line}.").split()) for line in (*histories, *warnings)]
            if output == "json":
                click.echo("\n".join(comments[: len(histories)]), err=True)
            bodies.append(body)
            texts.append("\n".join([*comments, as_yaml([body])]))
    if not bodies:
        raise BadInput("there is nothing to patch")
    whole = bodies[0] if len(bodies) == 1 else {"apiVersion": "v1", "kind": "List", "items": bodies}
    report("json" if output == "json" else "table", whole, lambda: "---\n".join(texts).rstrip())
