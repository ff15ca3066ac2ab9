"""Writes the files that follow from the source. With `--check`, only names those that are stale."""

import keyword
import re
import sys

import click
from generators import chart, commands, events, fields, handlers, infra, keys, markdown, settings
from generators.files import ROOT, Files, is_generated

from ebbtide.controllers import registry
from ebbtide.install import rights
from ebbtide.runtime.controller import Controllers

_PAGES = {"settings": settings, "commands": commands, "fields": fields, "annotations": keys, "events": events}
#: Where a controller that has been removed leaves files behind.
_PER_CONTROLLER = (*handlers.FOLDER.glob("*.py"), *ROOT.glob("infra/lambda/*.yaml"))


def files() -> Files:
    controllers = registry.load_all()
    _check_names(controllers)
    pages = {ROOT / f"docs/reference/{name}.md": markdown.page(each.paragraphs()) for name, each in _PAGES.items()}
    return infra.files(controllers) | chart.files(controllers) | handlers.files(controllers) | pages


def _check_names(controllers: Controllers) -> None:
    """A controller's name goes into those of a module, of Kubernetes objects and of CloudFormation resources."""
    taken = {"all", "none", "pump", rights.WEBHOOK, rights.FORWARDER, *(role.name for role in rights.AGGREGATED)}
    taken |= {path.stem for path in handlers.FOLDER.glob("*.py") if not is_generated(path)}
    for folder, controller in zip(registry.NAMES, controllers, strict=True):
        if controller.name != folder:
            raise click.ClickException(f"controllers/{folder}: its CONTROLLER must be named {folder!r} too")
        # Knative would hash the name of a longer Trigger's account.
        if not re.fullmatch(r"[a-z][a-z0-9]{0,20}", folder):
            raise click.ClickException(f"controllers/{folder}: use at most 21 lower-case letters and digits")
        if folder in taken or keyword.iskeyword(folder):
            raise click.ClickException(
                f"controllers/{folder}: that name is taken by Python or by another part of Ebbtide"
            )


@click.command(help=__doc__)
@click.option("--check", is_flag=True, help="Change nothing, and fail if a file is stale.")
def main(check: bool) -> None:
    wanted = files()
    changed = [path for path, text in wanted.items() if not path.exists() or path.read_text() != text]
    left_over = [path for path in _PER_CONTROLLER if path not in wanted and is_generated(path)]
    for path in (*changed, *left_over):
        click.echo(path.relative_to(ROOT))
    if check:
        sys.exit(1 if changed or left_over else 0)
    for path in changed:
        path.parent.mkdir(exist_ok=True)
        path.write_text(wanted[path])
    for path in left_over:
        path.unlink()


if __name__ == "__main__":
    main()
