"""`ebbtide recommend`: what containers request, use and should request."""

import itertools
import time
from dataclasses import fields
from pathlib import Path

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import as_yaml, plain, report, warn
from ebbtide.cli.recommend import report as recommend_report
from ebbtide.cli.recommend import samples as recommend_samples
from ebbtide.cli.recommend import sources
from ebbtide.cli.recommend.report import Workload
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.controllers.sizing.observe import find, listed
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.controllers.sizing.targets import controller_kind
from ebbtide.kube.client import Kube
from ebbtide.kube.objects import Obj, dig
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources.kinds import VPA

_CAPS = ("container_recommendation_max_allowed_cpu", "container_recommendation_max_allowed_memory")
_ARITHMETIC = [field.name for field in fields(Tuning) if not field.name.startswith("oom") and "count" not in field.name]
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
        found = [v3 for group in groups for v3 in sources.v3_checkpoints(kube, *group, settings, time.time())]
        if not found:
            raise EbbtideError("none of these VPAs has a checkpoint of Ebbtide's")
        return report(output, {"apiVersion": "v1", "kind": "List", "items": found}, lambda: as_yaml(found).rstrip())
    workloads = [each for group in groups for each in sources.from_cluster(kube, *group, settings)]
    if patch:
        return _print_patch(workloads[0], _target(kube, workloads), output)
    return _print(workloads, workloads[0].recommendation if name else _together(workloads), output)


def _from_file(path: Path, settings: SizingSettings, day_first: bool | None, skip_bad_rows: bool) -> Workload:
    samples = recommend_samples.read(path, time.time(), day_first=day_first)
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


def _vpas(kube: Kube, namespace: str, name: str | None) -> list[tuple[str, list[Obj]]]:
    """By namespace."""
    found = filter(None, [find(kube, VPA.ref(namespace, name))]) if name else listed(kube, VPA, namespace)
    groups = [(key, list(group)) for key, group in itertools.groupby(found, lambda vpa: vpa["metadata"]["namespace"])]
    if not groups:
        missing = " ".join(filter(None, (VPA.name, name, "in", namespace or "any namespace")))
        raise EbbtideError(f"there is no {missing}; create one as in examples/sizing, or give --samples FILE")
    return groups


def _together(workloads: list[Workload]) -> Obj:
    """The same form as one VPA's, in which each entry also says whose it is."""
    entries = [
        {"namespace": dig(each.vpa, "metadata", "namespace"), "vpa": dig(each.vpa, "metadata", "name")} | entry
        for each in workloads
        for entry in each.recommendation.get("containerRecommendations") or ()
    ]
    return {"containerRecommendations": entries}


def _target(kube: Kube, workloads: list[Workload]) -> Obj:
    if len(workloads) > 1:
        raise click.UsageError(f"--patch is for one VPA, and there are {len(workloads)}; give its NAME")
    reference = dig(workloads[0].vpa, "spec", "targetRef") or {}
    if not (kind := controller_kind(reference)):
        raise BadInput(f"--patch does not know where a {reference.get('kind')} keeps its pod template")
    if not (target := kube.get(ref := kind.ref(dig(workloads[0].vpa, "metadata", "namespace"), reference["name"]))):
        raise EbbtideError(f"{ref} does not exist")
    return target


def _print(workloads: list[Workload], data: Obj, output: str) -> None:
    report(output, data, lambda: recommend_report.table(workloads))


def _print_patch(workload: Workload, target: Obj | None, output: str) -> None:
    body, warnings = recommend_report.patch(workload, target)
    for warning in warnings:
        warn(warning)
    report(output, body, lambda: as_yaml([body]).rstrip())
