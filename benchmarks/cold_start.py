"""From starting the runtime client to its first answer, from the zip. Run `uv run -m benchmarks.cold_start`."""

import base64
import ssl
import statistics
from collections import defaultdict
from functools import partial

from ebbtide.dev.cluster import write_kubeconfig
from ebbtide.install import installer
from ebbtide.kube.kinds import CRD, POD
from ebbtide.resources.kinds import CLEANUP_POLICY, SCRATCH_POLICY, VPA, WORKSPACE
from ebbtide.runtime import events
from ebbtide.runtime.hints import Resync, Wake
from tests.hosts.aws.deployment import from_scratch
from tests.hosts.aws.template import QUEUED
from tests.install.work import VPA_DEFINITION
from tests.support.lambda_runtime import Function, url_request
from tests.support.litter import policy
from tests.support.proxy import Proxy

ROUNDS = 15
PEER = """import boto3, kubernetes
boto3.client("sqs")
def handler(event, context): pass
"""


def tls_proxy(world, concern):
    """It puts the function's own token in place of any other, as only EKS could check one from STS."""
    cluster, token = world.site.cluster, world.site.token_of(f"ebbtide-{concern}")
    proxy, tls = Proxy(cluster, world.folder / concern, token), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.ca_file, cluster.ca_file.with_suffix(".key"))
    proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
    proxy.intercept = lambda request: request.headers.update(Authorization=f"Bearer {token}")
    proxy.url = f"https://127.0.0.1:{proxy.server_port}"
    write_kubeconfig(proxy.kubeconfig, proxy.url, token, cluster.ca_file)
    return proxy


def first_batch(world, concern):
    """A resync and the reconcile of a new object, so that the function reads, writes and stores a marker."""
    world.clear()
    if concern == "stack":
        new = world.stack()
    elif concern == "workspace":
        new = world.create(WORKSPACE, "app", spec={})
    elif concern == "cleanup":
        new = world.kube.create(CLEANUP_POLICY, policy(world))
    elif concern == "sizing":
        world.kube.request("DELETE", VPA.path(world.namespace))
        new = world.create(VPA, "app", spec={"recommenders": [{"name": "ebbtide"}]})
    else:
        world.kube.request("DELETE", SCRATCH_POLICY.path())
        new = world.kube.create(SCRATCH_POLICY, SCRATCH_POLICY.new({"name": "all"}, spec={"nodeSelector": "*"}))
    hints = [Resync(), Wake(concern, new["metadata"].get("namespace", ""), new["metadata"]["name"])]
    bodies = [events.to_json(hint.event()) for hint in hints]
    return {"Records": [{"messageId": body, "receiptHandle": "-", "body": body} for body in bodies]}


def admission():
    pod = POD.new({"name": "app"}, spec={"containers": [{"name": "main", "image": "i"}]})
    request = {"uid": "1", "kind": {"group": "", "version": "v1", "kind": "Pod"}, "operation": "CREATE", "object": pod}
    return url_request("/admit", {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})


def contenders(deployment):
    """By name, what makes a cold function and what makes its event."""
    world, bundle = deployment.world, deployment.bundle
    installer.apply(world.kube, [(CRD, VPA_DEFINITION)])
    (bundle.runtime / "peer.py").write_text(PEER)
    yield "peer", (partial(Function, bundle, "peer.handler", deployment.aws.env, world.folder / "peer.log"), dict)
    for concern in QUEUED:
        proxy = deployment.enter_context(tls_proxy(world, concern))
        deployment.add(concern, proxy.kubeconfig)
        eks = {
            "EBBTIDE_KUBECONFIG_SECRET": "",
            "EBBTIDE_EKS_CLUSTER": "bench",
            "EBBTIDE_EKS_ENDPOINT": proxy.url,
            "EBBTIDE_EKS_CA": base64.b64encode(world.site.cluster.ca_file.read_bytes()).decode(),
        }
        for way, variables in (("EKS", eks), ("secret", {})):
            cold = partial(deployment.instance, concern, **variables)
            yield f"`{concern}`, {way}", (cold, partial(first_batch, world, concern))
    yield "`defaults`", (partial(deployment.instance, "defaults"), admission)


def main():
    samples = defaultdict(list)
    with from_scratch() as deployment:
        all_ = dict(contenders(deployment))
        for _ in range(ROUNDS):
            for name, (cold, event) in all_.items():
                with cold() as function:
                    done = function.invoke(event())
                    assert done.answer in (None, {"batchItemFailures": []}) or done.answer.get("statusCode") == 200, (
                        done
                    )
                    samples[name].append((done.seconds, done.cpu_seconds, function.peak_megabytes()))
        assert not any(deployment.depth(concern, "-dead") for concern in QUEUED), deployment.logs()
    medians = {
        name: [statistics.median(column) for column in zip(*rows, strict=True)] for name, rows in samples.items()
    }
    print("| | Time | Time / peer | CPU / peer | Peak memory |\n|---|---|---|---|---|")
    for name, (seconds, cpu, _) in medians.items():
        ratios = f"{seconds / medians['peer'][0]:.2f} | {cpu / medians['peer'][1]:.2f}"
        print(f"| {name} | {1000 * seconds:.0f} ms | {ratios} | {max(row[2] for row in samples[name]):.0f} MB |")


if __name__ == "__main__":
    main()
