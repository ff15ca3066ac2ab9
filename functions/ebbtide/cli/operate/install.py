"""Puts our CRDs and RBAC into a cluster."""

from pathlib import Path

import click

from ebbtide.cli import options
from ebbtide.cli.output import as_yaml, columns
from ebbtide.common.errors import BadInput
from ebbtide.install import installer, manifests
from ebbtide.kube import kubeconfig
from ebbtide.kube.kinds import SERVICE_ACCOUNT
from ebbtide.kube.settings import ClusterSettings


@click.command()
@click.option("--print", "print_only", is_flag=True, help="Print the manifests, and touch no cluster.")
@click.option("-n", "--namespace", default=manifests.HOME, show_default=True, help="For the functions' accounts.")
@click.option("--namespaced", is_flag=True, help="Grant rights in that namespace alone.")
@click.option("--crds-only", is_flag=True, help="Leave the accounts and their rights to a kustomization.")
@click.option("--webhook-url", metavar="URL", help="Also register the webhook, at https://HOST/admit.")
@click.option(
    "--webhook-ca", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="The webhook's CA, as PEM."
)
@options.with_settings(*options.CLUSTER)
def install(
    settings: ClusterSettings,
    print_only: bool,
    namespace: str,
    namespaced: bool,
    crds_only: bool,
    webhook_url: str,
    webhook_ca: Path | None,
) -> None:
    """Apply the CRDs and RBAC. CRDs that another product owns are left alone."""
    SERVICE_ACCOUNT.ref(namespace, manifests.NAME)
    wanted = manifests.definitions()
    if not crds_only:
        wanted += (manifests.access_within if namespaced else manifests.access)(namespace)
    if webhook_url or webhook_ca:
        if not (webhook_url or "").startswith("https://"):
            raise BadInput("--webhook-url: the API server calls only https:// URLs")
        wanted += manifests.webhook(webhook_url, webhook_ca.read_bytes() if webhook_ca else b"")
    if print_only:
        click.echo(as_yaml(obj for _, obj in wanted), nl=False)
    else:
        click.echo(columns(installer.apply(kubeconfig.connect(settings), wanted).items()))
