"""The chart, and the real Helm."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from ebbtide.dev import tools
from ebbtide.install.common import HOME

CHART = Path(__file__).parents[2] / "infra/helm"


def program():
    return tools.fetch(["kubernetes-helm 4.*"]) / "helm"


def helm(*args, values=None, code=0):
    """What it prints, or its error if it is meant to fail."""
    with tempfile.TemporaryDirectory() as home:
        argv = [program(), *args, *["--values=-"] * (values is not None)]
        env = {"HOME": home, "KUBECONFIG": os.devnull}
        done = subprocess.run(argv, input=json.dumps(values), env=env, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stderr if code else done.stdout


def rendered(**values):
    text = helm("template", "ebbtide", CHART, f"--namespace={HOME}", "--kube-version=1.34.0", values=values)
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.load_all(text, yaml.CSafeLoader) if each}
