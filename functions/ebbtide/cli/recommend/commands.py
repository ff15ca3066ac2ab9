"""`ebbtide recommend`: what containers request, use and should request."""

import itertools
import time
from pathlib import Path

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import as_yaml, plain, report, warn
from ebbtide.cli.recommend import sources
from ebbtide.cli.recommend.report import Workload, combined, patch_for, table
from ebbtide.cli.recommend.samples import read as read_samples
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
_PROBLEMS_SHOWN = 10


@click.command()
@click.argument("name", required=False)
@click.option(
    "--samples",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
    help="Needs no cluster: a CSV file with the columns timestamp, pod, container, cpu and memory.",
)
@click.option("--day-first/--month-first", default=None, help="How the file means a date such as 01/02/2026.")
@click.option("--skip-bad-rows", is_flag=True, help="Name the file's bad rows, and go on without them.")
@click.option("--patch", is_flag=True, help="Print a patch that sets the recommended requests, for kubectl patch.")
@click.option("--export-checkpoints", is_flag=True, help="Print the histories as the VPA's own checkpoints.")
@options.namespace
@click.option("-A", "--all-namespaces", is_flag=True, help="The VPAs of every namespace.")
@options.output
@options.with_settings(*options.CLUSTER, *_ARITHMETIC, *_CAPS, of=SizingSettings)
def recommend(
    settings: SizingSettings,
    name: str | None,
    samples: Path | None,
    day_first: bool | None,
    skip_bad_rows: bool,
    patch: bool,
    export_checkpoints: bool,
    namespace: str | None,
    all_namespaces: bool,
    output: str,
) -> None:
    """Show what containers request, use and should request.

    It reports on the VerticalPodAutoscaler NAME, on all of a namespace, or on a file of samples. Percentiles, margins
    and the like apply to a file; for a VPA, its recommender has applied its own.
    """
    if samples and (name or export_checkpoints or all_namespaces):
        raise click.UsageError("--samples needs no cluster, so it cannot go with NAME, -A or --export-checkpoints")
    if (name and all_namespaces) or (patch and export_checkpoints):
        raise click.UsageError("give only one of NAME and -A, and of --patch and --export-checkpoints")
    if samples:
        workload = _from_file(samples, settings, day_first, skip_bad_rows)
        return _print_patch(workload, None, output) if patch else _print([workload], workload.recommendation, output)

    kube, namespace = lookup.connect(settings, namespace)
    groups = _vpas(kube, "" if all_namespaces else namespace, name)
    if export_checkpoints:
        found = [v3 for group in groups for v3 in sizing.export_checkpoints(kube, *group, settings, time.time())]
        if not found:
            raise EbbtideError("none of these VPAs has a checkpoint of Ebbtide's")
        return report(output, {"apiVersion": "v1", "kind": "List", "items": found}, lambda: as_yaml(found).rstrip())
    workloads = [sources.from_vpa(each) for group in groups for each in sizing.read_usage(kube, *group, settings)]
    if patch:
        return _print_patch(workloads[0], _target(kube, [vpa for _, vpas in groups for vpa in vpas]), output)
    return _print(workloads, workloads[0].recommendation if name else combined(workloads), output)


def _from_file(path: Path, settings: SizingSettings, day_first: bool | None, skip_bad_rows: bool) -> Workload:
    samples = read_samples(path, time.time(), day_first=day_first)
    for problem in samples.problems[:_PROBLEMS_SHOWN]:
        click.echo(plain(problem), err=True)
    if count := samples.left_out:
        summary = f"{count} of {count + len(samples.rows)} rows cannot be used"
        if not skip_bad_rows:
            raise BadInput(f"{summary}; correct them, or give --skip-bad-rows")
        warn(summary)
    workload = sources.from_rows(samples.rows, settings)
    if not workload.containers:
        raise BadInput(f"{path}: it has no samples")
    return workload


def _vpas(kube: Kube, namespace: str, name: str | None) -> list[tuple[str, list[VpaView]]]:
    """By namespace."""
    found = sizing.find_vpas(kube, namespace, name)
    groups = [(key, list(group)) for key, group in itertools.groupby(found, lambda vpa: vpa.namespace)]
    if not groups:
        missing = " ".join(filter(None, (VPA.name, name, "in", namespace or "any namespace")))
        raise EbbtideError(f"there is no {missing}; create one as in examples/sizing, or give --samples FILE")
    return groups


def _target(kube: Kube, vpas: list[VpaView]) -> WorkloadView:
    if len(vpas) > 1:
        raise click.UsageError(f"--patch is for one VPA, and there are {len(vpas)}; give its NAME")
    reference = vpas[0].target
    if not (kind := reference.workload_kind):
        raise BadInput(f"--patch does not know where a {reference.kind} keeps its pod template")
    if not (target := kube.get(ref := kind.ref(vpas[0].namespace, reference.name))):
        raise EbbtideError(f"{ref} does not exist")
    return WorkloadView(target, kind)


def _print(workloads: list[Workload], data: Obj, output: str) -> None:
    report(output, data, lambda: table(workloads))


def _print_patch(workload: Workload, target: WorkloadView | None, output: str) -> None:
    body, warnings = patch_for(workload, target)
    for warning in warnings:
        warn(warning)
    report(output, body, lambda: as_yaml([body]).rstrip())
