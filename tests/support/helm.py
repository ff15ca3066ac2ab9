"""The chart, and the real Helm."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from ebbtide.dev import tools

CHART = Path(__file__).parents[2] / "infra/helm"


def program():
    return tools.fetch(["kubernetes-helm"]) / "helm"


def helm(*args, values=None, kubeconfig=os.devnull, code=0):
    """What it prints, or its error if it is meant to fail."""
    with tempfile.TemporaryDirectory() as home:
        argv = [program(), *args, *["--values=-"] * (values is not None)]
        env = {"HOME": home, "KUBECONFIG": str(kubeconfig)}
        done = subprocess.run(argv, input=json.dumps(values), env=env, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stderr if code else done.stdout
