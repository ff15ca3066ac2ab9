"""What a copy adds to a delete, and what a restore takes. Run `uv run -m benchmarks.deletes`."""

import json
import tempfile
import time
from pathlib import Path

from benchmarks.cleanup import TARGET, fill
from ebbtide.dev import tools
from ebbtide.dev.cluster import Cluster
from ebbtide.resources.kinds import CLEANUP_POLICY
from tests.support.commands import ebbtide
from tests.support.proxy import Proxy

COUNT, BYTES = 1000, 1000


def main():
    with tempfile.TemporaryDirectory() as temporary:
        cluster, policy = Cluster(Path(temporary), tools.fetch()), Path(temporary) / "policy.json"
        spec = {"target": TARGET, "when": {"expression": "starts_with(metadata.name, 'o')"}}
        policy.write_text(json.dumps(CLEANUP_POLICY.new({"name": "all"}, spec=spec)))
        with cluster.running() as admin, Proxy(cluster, Path(temporary) / "proxied", cluster.token) as proxy:

            def measure(what, *arguments):
                proxy.requests.clear()
                began = time.perf_counter()
                done = ebbtide("gc", *arguments, "-ojson", "--kube-api-qps=0", f"--kubeconfig={proxy.kubeconfig}")
                each = 1000 * (time.perf_counter() - began) / COUNT, len(proxy.requests) / COUNT
                print(f"| {what} | {each[0]:.1f} | {each[1]:.2f} |", flush=True)
                return json.loads(done.stdout)

            fill(admin, COUNT, BYTES)
            print("| For each object | ms | Requests |")
            with_copies = measure("A delete with its copy", "run", policy)
            stored = sum(each["bytes"] for each in measure("Its line in the history", "history")["deletions"])
            measure("Its restore", "restore", f"--pass={with_copies['pass']}", "--hold=0")
            assert (
                measure("A delete with no copy", "run", policy, "--keep-for=0")["deleted"]
                == with_copies["deleted"]
                == COUNT
            )
            print(f"A copy of {BYTES} bytes of noise counts as {stored // COUNT} bytes")


if __name__ == "__main__":
    main()
