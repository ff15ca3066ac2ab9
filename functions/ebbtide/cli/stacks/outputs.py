"""`ebbtide outputs`."""

import json
import sys
from difflib import get_close_matches

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import columns, plain, report
from ebbtide.common.errors import EbbtideError
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.secrets import SecretView
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources import names
from ebbtide.resources.outputs import MASKED, Output, published_in, shown_in_full
from ebbtide.resources.stack.view import StackView


@click.command()
@click.argument("name")
@click.argument("key", required=False)
@options.namespace
@click.option("--show-sensitive", is_flag=True, help="Print sensitive values in the list too.")
@options.output
@options.with_settings(*options.CLUSTER)
def outputs(
    settings: ClusterSettings, name: str, key: str | None, namespace: str | None, show_sensitive: bool, output: str
) -> None:
    """Print a Stack's outputs, or the bare value of the one named KEY, even if it is sensitive."""
    kube, stack = lookup.stack(settings, name, namespace)
    found = _read(kube, stack)
    if key is not None:
        one = found.get(key) or _refuse(stack, key, found)
        report(output, one.value, lambda: plain(one.text) if sys.stdout.isatty() else one.text)
        return
    shown = stack.outputs | {
        name: each.value for name, each in found.items() if show_sensitive or not each.is_sensitive
    }
    shown = dict(sorted((dict.fromkeys(found, MASKED) | shown).items()))
    rows = [(name, json.dumps(value, ensure_ascii=False)) for name, value in shown.items()]
    report(output, shown, lambda: columns([("KEY", "VALUE"), *rows]) if rows else f"{stack.ref} has no outputs.")


def _read(kube: Kube, stack: StackView) -> dict[str, Output]:
    """Whoever may not read the Secret still gets what the status shows."""
    try:
        secret = kube.read(SecretView, stack.namespace, stack.name + names.OUTPUTS_SUFFIX)
    except ApiError as error:
        if error.code != 403:
            raise
        secret = None
    if secret is None or not secret.is_owned_by(stack):
        return shown_in_full(stack.outputs)
    return published_in(secret)


def _refuse(stack: StackView, key: str, found: dict[str, Output]) -> Output:
    if key in stack.outputs:
        raise EbbtideError(f"{key} is not in the status, and cannot be read from the Secret {stack.name}-outputs")
    nearest = get_close_matches(key, [*found, *stack.outputs], n=1)
    raise EbbtideError(f"{stack.ref} has no output {key}" + (f"; did you mean {nearest[0]}?" if nearest else ""))
