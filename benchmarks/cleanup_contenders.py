"""One contender of the cleanup benchmark. Each imports only what it needs, and times its scan."""

import json
import sys
import time
from pathlib import Path

PATH = "/api/v1/namespaces/litter/configmaps"


def bare_client(config, encoding="identity"):
    import urllib3

    found = json.loads(Path(config).read_text())
    cluster, token = found["clusters"][0]["cluster"], found["users"][0]["user"]["token"]
    pool = urllib3.PoolManager(ca_certs=cluster["certificate-authority"])

    def get(accept, **query):
        headers = {"Authorization": f"Bearer {token}", "Accept": accept, "Accept-Encoding": encoding}
        return pool.request("GET", cluster["server"] + PATH, fields=query, headers=headers).json()

    return get


def unpaged(config, encoding):
    """One list of whole objects, and no work on them. kube-janitor's client asks for gzip."""
    get = bare_client(config, encoding)
    return lambda: len(get("application/json")["items"])


def pages(config, source):
    """Pages of metadata, parsed and counted. From the API server's cache, this is the floor."""
    get = bare_client(config)

    def count():
        scanned, query = (
            0,
            {"resourceVersion": "1", "resourceVersionMatch": "NotOlderThan"} if source == "cache" else {},
        )
        while True:
            page = get("application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1", limit=500, **query)
            scanned, query = scanned + len(page["items"]), {"continue": page["metadata"].get("continue")}
            if not query["continue"]:
                return scanned

    return count


def scan(config, policy):
    """What `gc run --dry-run` does once it has started."""
    from ebbtide.cli.cleanup.report import Report
    from ebbtide.controllers.cleanup.report import LocalPass
    from ebbtide.hosts.settings import AllSettings
    from ebbtide.kube import kubeconfig
    from ebbtide.resources.cleanup.schema import CleanupSpec

    kube = kubeconfig.connect(AllSettings(kubeconfig=config))
    spec = CleanupSpec.read(json.loads(Path(policy).read_text())["spec"] | {"dryRun": True}, "spec")

    def count():
        report = Report("table", dry_run=True, most_skipped=10, pass_id="")
        LocalPass(kube, "none", spec, "ebbtide-system").run(report, "")
        return report.total().scanned

    return count


if __name__ == "__main__":
    work = {"unpaged": unpaged, "pages": pages, "scan": scan}[sys.argv[1]](*sys.argv[2:])
    began = time.perf_counter()
    print(json.dumps({"scanned": work(), "seconds": time.perf_counter() - began}))
