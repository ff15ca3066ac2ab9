"""What serverless.yml deploys, on loopback. Each function signs in with its own account, from its own secret."""

import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from ebbtide.dev import tools
from ebbtide.dev.cluster import Cluster
from ebbtide.hosts.loops import running
from ebbtide.kube.objects import compact
from tests.hosts.aws import template
from tests.support import git
from tests.support.aws import moto
from tests.support.commands import started
from tests.support.lambda_runtime import Bundle, Function, poll
from tests.support.world import Site, World


class Deployment(ExitStack):
    def __init__(self, bundle, aws, world):
        super().__init__()
        self.bundle, self.aws, self.world, self.sqs = bundle, aws, world, aws.client("sqs")
        self.queues, self.functions = {}, {}

    def add(self, controller, kubeconfig=None, timeout=60, **variables):
        """The function, with its secret, and its queue if it has one."""
        name = f"{self.world.namespace}-{controller}"
        kubeconfig = kubeconfig or self.world.site.account_of(f"ebbtide-{controller}")
        self.aws.client("secretsmanager").create_secret(Name=name, SecretString=kubeconfig.read_text())
        if controller in template.QUEUED:
            self.queues[controller] = self.aws.new_queue(name, visibility=timeout + 1)
        self.functions[controller] = self.enter_context(self.instance(controller, timeout, **variables))
        return self.functions[controller]

    def instance(self, controller, timeout=60, **variables):
        """A further execution environment, still cold."""
        env = self.aws.env | template.fixed_variables(controller)
        env |= compact(
            EBBTIDE_QUEUE=self.queues.get(controller), EBBTIDE_KUBECONFIG_SECRET=f"{self.world.namespace}-{controller}"
        )
        handler, log = template.FUNCTIONS[controller]["handler"], self.world.folder / f"{controller}.log"
        return Function(self.bundle, handler, env | variables, log, timeout)

    def polling(self):
        return running(
            *(partial(poll, self.functions[controller], self.sqs, url) for controller, url in self.queues.items())
        )

    def forwarding(self):
        sink = f"{next(iter(self.queues.values())).rpartition('-')[0]}-{{concern}}"
        account = self.world.site.account_of("ebbtide-forwarder")
        flags = [f"--sink={sink}", f"--concerns={','.join(self.queues)}", f"--kubeconfig={account}"]
        return started(self.world.folder, "forward", *flags, env=self.aws.env)

    def connect(self):
        self.enter_context(self.polling())
        self.enter_context(self.forwarding())

    def depth(self, controller, suffix=""):
        names = [f"ApproximateNumberOfMessages{state}" for state in ("", "NotVisible", "Delayed")]
        counts = self.sqs.get_queue_attributes(QueueUrl=self.queues[controller] + suffix, AttributeNames=names)
        return sum(map(int, counts["Attributes"].values()))

    def logs(self):
        return "".join(function.log.read_text() for function in self.functions.values() if function.log.exists())


@contextmanager
def from_scratch():
    """With a zip and a cluster of its own, for the benchmarks."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        bundle, cluster = Bundle(folder / "lambda"), Cluster(folder, tools.fetch())
        with cluster.running() as admin, git.daemon(folder) as new_repository, moto() as aws:
            world = World(Site(cluster, admin), "bench", new_repository("bench"), Path(tempfile.mkdtemp(dir=folder)))
            with Deployment(bundle, aws, world) as deployment:
                yield deployment
