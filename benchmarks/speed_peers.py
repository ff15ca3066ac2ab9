"""The peers of the speed benchmark. Both make the objects and status that Ebbtide does, from its rendered templates."""

import json
import sys
from pathlib import Path

WORKERS = 8
APPLY, MERGE = "application/apply-patch+yaml", "application/merge-patch+json"
STACKS = "/apis/pulumi.com/v1/stacks"


class Job:
    def __init__(self, kubeconfig, templates):
        config = json.loads(Path(kubeconfig).read_text())
        cluster, self.token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
        self.server, self.ca_file = cluster["server"], cluster["certificate-authority"]
        self._templates = json.loads(Path(templates).read_text())

    def writes(self, part, metadata):
        """Each as its verb, URL and body, for the Stack or Workspace with this metadata."""
        for verb, *parts in self._templates[part]:
            text = "\n".join(parts).replace("the-name", metadata["name"]).replace("the-uid", metadata["uid"])
            path, body = text.replace("its-namespace", metadata["namespace"]).split("\n")
            suffix = {"apply": "?fieldManager=peer&force=true", "status": "/status", "patch": ""}[verb]
            yield verb, self.server + path + suffix, body

    def headers(self, verb):
        return {"Authorization": f"Bearer {self.token}", "Content-Type": APPLY if verb == "apply" else MERGE}


def floor(job):
    """One watch and a pool of threads. It reads nothing, checks nothing and survives no fault."""
    from concurrent.futures import ThreadPoolExecutor

    import urllib3

    pool = urllib3.PoolManager(WORKERS + 1, ca_certs=job.ca_file, maxsize=WORKERS + 1)

    def make(part, metadata):
        for verb, url, body in job.writes(part, metadata):
            answer = pool.request("PATCH", url, body=body, headers=job.headers(verb))
            assert answer.status < 300, answer.data
            if verb == "apply":
                made = answer.json()["metadata"]
        return made

    watch = f"{job.server}{STACKS}?watch=true&resourceVersion=0&timeoutSeconds=3600"
    changes = pool.request("GET", watch, headers=job.headers(""), preload_content=False)
    with ThreadPoolExecutor(WORKERS) as workers:
        for change in map(json.loads, changes):
            if change["type"] == "ADDED":
                workers.submit(lambda stack: make("workspace", make("stack", stack)), change["object"]["metadata"])


def with_kopf(job):
    """As its manual suggests: async handlers, one session, status through `patch`, and no Events."""
    import ssl

    import aiohttp
    import kopf

    @kopf.on.login()
    def sign_in(**_):
        return kopf.ConnectionInfo(server=job.server, ca_path=job.ca_file, token=job.token)

    @kopf.on.startup()
    async def set_up(settings, memo, **_):
        settings.posting.enabled = False
        # An idle worker keeps its place, so a cap needs a short timeout.
        settings.queueing.worker_limit, settings.queueing.idle_timeout = WORKERS, 0.01
        settings.persistence.finalizer = "finalizer.stack.pulumi.com"
        settings.persistence.progress_storage = kopf.AnnotationsProgressStorage()
        trust = ssl.create_default_context(cafile=job.ca_file)
        memo.session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust, limit=WORKERS))

    def handler(part):
        async def make(meta, patch, memo, **_):
            for verb, url, body in job.writes(part, meta):
                if verb == "status":
                    patch.status.update(json.loads(body)["status"])
                elif verb == "apply":  # kopf adds the finalizer itself.
                    async with memo.session.patch(url, data=body, headers=job.headers(verb)) as answer:
                        answer.raise_for_status()
                        await answer.read()

        return make

    @kopf.on.delete("pulumi.com", "v1", "stacks")
    async def finalize(**_):
        """Its presence brings the finalizer."""

    kopf.on.create("pulumi.com", "v1", "stacks", id="stack")(handler("stack"))
    kopf.on.create("auto.pulumi.com", "v1alpha1", "workspaces", id="workspace")(handler("workspace"))
    kopf.run(standalone=True, clusterwide=True)


if __name__ == "__main__":
    peers = {"floor": floor, "kopf": with_kopf}
    peers[sys.argv[1]](Job(*sys.argv[2:]))
