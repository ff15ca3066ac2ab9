"""The alert rules and the dashboard in infra/monitoring."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client import REGISTRY

import ebbtide.hosts.settings  # noqa: F401 (each controller registers its metrics)

FOLDER = Path(__file__).parents[2] / "infra/monitoring"
RULES = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((FOLDER / "dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
SUFFIXES = {"counter": ["_total"], "histogram": ["_bucket", "_sum", "_count"]}


@pytest.fixture(scope="module")
def promtool():
    if not (program := shutil.which("promtool")):
        pytest.skip("promtool is not on the PATH; Debian's prometheus has it, and conda-forge's does not")

    def run(*args):
        done = subprocess.run([program, *args], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_the_rules_are_sound_and_each_is_seen_to_fire_and_to_hold_back(promtool):
    promtool("check", "rules", "--lint-fatal", FOLDER / "alerts.yaml")
    promtool("test", "rules", cases := FOLDER / "alerts.test.yaml")
    checks = [check for case in yaml.safe_load(cases.read_text())["tests"] for check in case["alert_rule_test"]]
    tried = {(check["alertname"], "exp_alerts" in check) for check in checks}
    assert tried == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}


def test_every_query_of_the_dashboard_parses(promtool, tmp_path):
    queries = [target["expr"].replace("$__rate_interval", "1m") for target in TARGETS]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (file := tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", file)


def test_every_metric_and_label_that_they_name_exists():
    labels = {
        family.name + suffix: {*getattr(collector, "_labelnames", ()), "job", "instance", "le"}
        for collector in REGISTRY._collector_to_names
        for family in collector.collect()
        for suffix in SUFFIXES.get(family.type, [""])
    }
    for each in [*RULES, *TARGETS, *DASHBOARD["templating"]["list"][1:]]:
        text = json.dumps(each)
        named = set(re.findall(r"ebbtide_\w+", text))
        assert named, text
        assert named <= labels.keys(), text
        groups = re.findall(r"(?:by|ignoring) \(([^)]*)\)", text)
        used = re.findall(r"(\w+)=~?\\\"|\$labels\.(\w+)|\{\{(\w+)\}\}", text)
        wanted = {*re.findall(r"\w+", " ".join(groups)), *map("".join, used)}
        assert wanted <= set().union(*map(labels.get, named)), text
