"""What `ebbtide recommend` advises for a file, and the patch that is committed."""

import json
import subprocess

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.cli.recommend import sources
from ebbtide.cli.recommend.advice import Container, Workload
from ebbtide.cli.recommend.layouts import Hints
from ebbtide.cli.recommend.patches import patch_for, round_figure
from ebbtide.cli.recommend.samples import Row
from ebbtide.cli.recommend.samples import read as read_samples
from ebbtide.common.errors import BadInput
from ebbtide.hosts.settings import AllSettings
from ebbtide.recommender.amounts import from_quantity
from ebbtide.resources.sizing.workloads import CRON_JOB, DEPLOYMENT, WorkloadView, with_containers, workload_of
from tests.controllers.sizing.fleet import deployment_spec
from tests.support.commands import ebbtide, kubectl

START, MI, POD = 1768348800, 2**20, "web-6d5f8b9c7-x2k4q"
HEADER = "timestamp,pod,container,cpu,memory\n"


def week(peak="500Mi"):
    """Near 500Mi, but for two hours of the second day."""
    rows = (f"{START + 300 * n},{POD},app,100m,{peak if 400 <= n < 424 else '500Mi'}\n" for n in range(7 * 288))
    return HEADER + "".join(rows)


def advised(text, *flags):
    done = ebbtide("recommend", "--samples=-", "-ojson", *flags, input=text)
    return json.loads(done.stdout)["containerRecommendations"], done.stderr


@pytest.fixture
def read(tmp_path):
    def read(content, resource=None, **hints):
        (file := tmp_path / "s.csv").write_text(content)
        return read_samples(file, START + 86400, Hints(**hints), resource).rows

    return read


def test_advice_covers_an_old_peak_and_a_lower_figure_says_that_it_would_have_been_killed():
    (entry,), said = advised(week("1995Mi"))
    assert min(from_quantity("memory", entry[part]["memory"]) for part in ("lowerBound", "target")) >= 1995 * MI
    span = {"seconds": 7 * 86400 - 300, "samples": 2016}
    assert (entry["history"], said) == ({"cpu": span, "memory": span, "memoryPeak": "1995Mi", "isEnough": True}, "")
    _, said = advised(week("1995Mi"), "--container-recommendation-max-allowed-memory=1Gi")
    assert "has used 1.95Gi of memory, so with only 1Gi it would have been killed" in said


@given(st.lists(st.tuples(st.integers(0, 30 * 86400), st.integers(1, 2**36)), min_size=1, max_size=20))
def test_advice_for_memory_is_never_below_a_peak(samples):
    rows = [Row(START + at, "a", "app", memory=used) for at, used in sorted(samples)]
    (container,) = sources.from_rows(rows, AllSettings()).containers
    assert container.target["memory"] >= max(used for _, used in samples)


def test_each_workload_gets_advice_of_its_own_and_what_is_unknown_gets_none():
    rows = [("shop", "web-0", "500Mi"), ("bank", "web-0", "4000Mi"), ("bank", "api-6d5f8b9c7-x2k4q", "")]
    text = "Time,namespace,pod,container,cpu,memory\n" + "".join(
        f"{START + at},{namespace},{pod},{container},100m,{memory}\n"
        for namespace, pod, memory in rows
        for at in (0, 300)
        for container in ("app", "POD", "")
    )
    entries, said = advised(text)
    found = {
        (each["namespace"], each["workload"], each["containerName"]): each["target"].get("memory") for each in entries
    }
    assert {key: value and int(value) // MI for key, value in found.items()} == {
        ("bank", "api", "app"): None,
        ("bank", "web", "app"): 4760,
        ("shop", "web", "app"): 599,
    }
    assert "shop/web: app has too little history to rely on: 2 samples over 5m" in said
    assert "5m, too little" in ebbtide("recommend", "--samples=-", "-nshop", input=text).stdout
    assert "did you mean shop?" in ebbtide("recommend", "--samples=-", "-nshpo", input=text, code=2).stderr


@pytest.mark.parametrize(
    ("cells", "remedy", "units", "amounts"),
    [
        ("100m,1990", "--memory-unit Mi", {"memory": "Mi"}, (100, 1990 * MI)),
        ("332,1Gi", "--cpu-unit m", {"cpu": "m"}, (332, 2**30)),
        ("42.7,1Gi", "--cpu-unit cores", {"cpu": ""}, (42_700, 2**30)),
        ("100m,2040000", "--memory-unit", {"memory": "Ki"}, (100, 2_040_000 * 1024)),
    ],
)
def test_an_implausible_unit_is_refused_until_it_is_stated(read, cells, remedy, units, amounts):
    with pytest.raises(BadInput, match=remedy):
        read(text := f"{HEADER}{START},a,app,{cells}\n")
    assert read(text, units=units)[0][3:5] == amounts


@pytest.mark.parametrize(
    ("header", "row", "resource", "hints", "needs"),
    [
        ('"Time","pod","container","memory"', "a,app,1 GiB", None, {}, None),
        (
            'Time,container,pod,"Value #A"',
            "app,a,1 GiB",
            None,
            {"columns": {"memory": "Value #A"}},
            "--column 'cpu=Value #A'",
        ),
        ("Time,container,pod,Value", "app,a,1073741824", "memory", {}, "--column"),
        (
            'Time,"m{container=""app"", pod=""a""}","m{container=""POD"", pod=""a""}"',
            "1Gi,1Mi",
            "memory",
            {},
            "--memory-samples",
        ),
        ("Time,a/app,b/app", "1Gi,undefined", "memory", {}, "--memory-samples"),
        ("Time,a - app", "1Gi", "memory", {"legend": "{{pod}} - {{ container }}"}, "--memory-samples"),
        ("Time,a app", "1Gi", "memory", {"legend": "{{pod_name}} {{container_name}}"}, "--memory-samples"),
        ("Time,a", "1Gi", "memory", {"container": "app"}, "--memory-samples"),
    ],
)
def test_grafanas_exports_are_read_or_the_flag_is_named(read, header, row, resource, hints, needs):
    text = f"\ufeffsep=,\r\n{header}\r\n2026-01-14 00:00:00,{row}\r\n"
    assert [each for each in read(text, resource, **hints) if each.memory] == [Row(START, "a", "app", memory=2**30)]
    if needs:
        with pytest.raises(BadInput, match=needs):
            read(text)


def test_a_point_that_may_separate_thousands_hides_no_peak(read):
    with pytest.raises(BadInput, match=r"1\.990, which is ambiguous"):
        read(f"{HEADER}{START},a,app,1,500\n{START + 1},a,app,1,1.990\n", units={"memory": "Mi"})


def test_a_patch_is_refused_if_a_limit_is_unknown_or_two_workloads_would_share_it():
    rows = [("prod", POD, "4000Mi"), ("staging", POD, "300Mi"), ("staging", "web-0", "9Gi")]
    text = "Time,namespace,pod,container,memory,cpu_limit\n" + "".join(
        f"{START},{a},{b},app,{c},1\n" for a, b, c in rows
    )
    command = "recommend", "--samples=-", "--patch", "--omit-namespace"
    assert "needs the workload's name and limits" in ebbtide(*command, input=text, code=2).stderr
    assert "several workloads would patch" in ebbtide(*command, "--no-limits", input=text, code=2).stderr
    patch = yaml.safe_load(ebbtide(*command, "--no-limits", "-nstaging", "deploy/web", input=text).stdout)
    assert patch == with_containers(
        DEPLOYMENT, "", "web", [{"name": "app", "resources": {"requests": {"memory": "368Mi"}}}]
    )


def test_there_may_be_a_file_for_each_resource(tmp_path):
    for resource, value in (("cpu", "0.5"), ("memory", "1 GiB")):
        (tmp_path / resource).write_text(f"Time,a/app\n{START}000,{value}\n")
    done = ebbtide("recommend", "--cpu-samples=cpu", "--memory-samples=memory", "-ojson", cwd=tmp_path)
    (entry,) = json.loads(done.stdout)["containerRecommendations"]
    assert entry["target"] == {"cpu": "587m", "memory": "1238659775"}


@pytest.mark.parametrize(
    ("pod", "workload"),
    [
        (POD, "web"),
        ("db-main-12", "db-main"),
        ("log-agent-x2k4q", "log-agent"),
        ("tidy-29473920-x2k4q", "tidy"),
        ("shop-db", "shop-db"),
        ("web-7d9f8-abcde", "web"),
    ],
)
def test_a_pods_name_tells_its_workload(pod, workload):
    assert workload_of(pod)[0] == workload


def test_kustomize_and_kubectl_take_the_patch_and_the_pod_is_valid(bare, programs):
    web = DEPLOYMENT.new({"name": "web", "namespace": bare.namespace}, spec=deployment_spec("web", ["app"]))
    web["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"memory": "512Mi"}}
    (manifest := bare.folder / "web.yaml").write_text(yaml.safe_dump(web))
    (bare.folder / "kustomization.yaml").write_text("resources: [web.yaml]\npatches: [{path: sizes.yaml}]\n")
    command = "recommend", "--samples=-", "--patch"
    assert "give --manifest FILE" in ebbtide(*command, input=week(), code=2).stderr

    def built(*flags):
        done = ebbtide(*command, f"--manifest={manifest}", *flags, input=week())
        (bare.folder / "sizes.yaml").write_text(done.stdout)
        assert done.stdout.startswith("# app has 2,016 samples over 6d23h, and memory peaked at 500Mi.\n")
        whole = yaml.safe_load(subprocess.check_output([programs / "kubectl", "kustomize", bare.folder]))
        assert not kubectl(bare.site, "apply", "-f-", manifest=whole)
        assert not kubectl(
            bare.site, "patch", f"-n{bare.namespace}", "deploy/web", f"--patch-file={bare.folder}/sizes.yaml"
        )
        return whole["spec"]["template"]["spec"]["containers"][0]["resources"], done.stderr

    resources, said = built()
    assert resources == {"requests": {"cpu": "130m", "memory": "512Mi"}, "limits": {"memory": "512Mi"}}
    assert "needs more memory than its limit of 512Mi" in said
    assert built("--raise-limits") == (
        {"requests": {"cpu": "130m", "memory": "608Mi"}, "limits": {"memory": "608Mi"}},
        "",
    )


def test_a_patch_finds_a_cron_jobs_template_and_a_limit_below_the_peak_is_named():
    def cron_job(resources):
        return with_containers(CRON_JOB, "", "tidy", [{"name": "a", "resources": resources}])

    target = WorkloadView(cron_job({"limits": {"memory": "1G"}}), CRON_JOB)
    container = Container("a", {"cpu": 1480, "memory": 2**31}, memory_peak=2**30)
    body, _, (_, killed) = patch_for(Workload({}, [container]), target, {})
    assert (body, "would have been killed" in killed) == (
        cron_job({"requests": {"cpu": "1500m", "memory": "1G"}}),
        True,
    )


@given(st.sampled_from([("cpu", 5), ("memory", 4 * MI)]), st.integers(1, 2**40))
def test_a_round_figure_is_never_lower_and_never_much_higher(smallest_step, amount):
    resource, step = smallest_step
    assert amount <= round_figure(resource, amount) <= max(amount * 1.1, amount + step)
