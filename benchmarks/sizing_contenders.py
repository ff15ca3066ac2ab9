"""One contender of the sizing benchmark. The pass records its requests in a file, and the bare loop repeats them."""

import itertools
import json
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WORKERS = 10


def whole_pass(config, script):
    """A resync and every marker that follows from it, one after another, with the usual log."""
    from ebbtide.common import logs
    from ebbtide.controllers import sizing
    from ebbtide.hosts.settings import AllSettings
    from ebbtide.kube import kubeconfig
    from ebbtide.runtime import hints
    from ebbtide.runtime.controller import Context
    from ebbtide.runtime.dispatch import Dispatcher

    settings = AllSettings(kubeconfig=config, kube_api_qps=0, update_worker_count=WORKERS)
    logs.configure(settings.log_level)
    kube, markers, made = kubeconfig.connect(settings), deque([hints.Resync().event()]), []
    dispatch = Dispatcher(Context(kube, settings), [sizing.CONTROLLER], lambda marker, delay: markers.append(marker))
    request = kube.request

    def recorded(method, path, body=None, **options):
        made.append((method, path, {key: options[key] for key in ("query", "accept") if key in options}))
        return request(method, path, body, **options)

    kube.request = recorded

    def run():
        while markers:
            dispatch(markers.popleft())
        Path(script).write_text(json.dumps(made))
        return made

    return run


def bare_loop(config, script):
    """The same lists, parsed, and the same writes of the same size from as many threads. It computes nothing.

    It takes the pass's new sample out of each checkpoint again, so that the next pass has the same work.
    """
    import urllib3

    found = json.loads(Path(config).read_text())
    cluster, token = found["clusters"][0]["cluster"], found["users"][0]["user"]["token"]
    pool = urllib3.PoolManager(ca_certs=cluster["certificate-authority"], maxsize=WORKERS)
    made, read, tokens = json.loads(Path(script).read_text()), {}, {}

    def send(method, url, body=None, fields=None, **headers):
        headers["Authorization"] = f"Bearer {token}"
        response = pool.request(method, cluster["server"] + url, body=body, fields=fields, headers=headers)
        assert response.status < 300, response.data
        return response.json()

    def list_page(path, options):
        query = options["query"] | ({"continue": tokens[path]} if "continue" in options["query"] else {})
        page = send("GET", path, fields=query, Accept=options["accept"])
        tokens[path] = page["metadata"].get("continue")
        if "/namespaces/" in path and path.endswith(("sizingcheckpoints", "verticalpodautoscalers")):
            read.update({f"{path}/{each['metadata']['name']}": each for each in page["items"]})

    def write(request):
        method, path, _ = request
        obj = read.pop(path.removesuffix("/status"))
        del obj["metadata"]["managedFields"]
        if method == "PUT":
            del obj["spec"]
            obj["status"]["recommendation"]["containerRecommendations"][0]["upperBound"]["cpu"] = "1m"
        else:
            obj["spec"]["histories"] = obj["spec"]["histories"].replace('"app-', f'"{time.time():.0f}')
            obj["metadata"]["annotations"]["ebbtide.dev/round"] = str(time.time() - 3600)
        kind = "application/json" if method == "PUT" else "application/merge-patch+json"
        send(method, path, json.dumps(obj), **{"Content-Type": kind})

    def run():
        with ThreadPoolExecutor(WORKERS) as workers:
            for is_read, group in itertools.groupby(made, lambda request: request[0] == "GET"):
                if is_read:
                    for _, path, options in group:
                        list_page(path, options)
                else:
                    list(workers.map(write, group))
        return made

    return run


if __name__ == "__main__":
    work = {"pass": whole_pass, "bare": bare_loop}[sys.argv[1]](*sys.argv[2:])
    began, cpu = time.perf_counter(), time.process_time()
    methods = [request[0] for request in work()]
    times = {"s": time.perf_counter() - began, "CPU s": time.process_time() - cpu}
    print(json.dumps(times | {"reads": methods.count("GET"), "writes": len(methods) - methods.count("GET")}))
