"""A Pulumi project that is one file: that of a Program, or a name and a runtime alone."""

from pathlib import Path

import yaml

from ebbtide.agent.sources import tree
from ebbtide.agent.sources.spec import ProgramSource
from ebbtide.git.credentials import SourceError
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.resources.program import programs

_SECTIONS = ("configuration", "resources", "variables", "outputs", "packages")


class _Dumper(yaml.SafeDumper):
    """Quotes all text, as PyYAML would leave 1e3 or 0o17 bare, and Pulumi would read them as numbers."""


_Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))


def from_program(source: ProgramSource, program: Obj | None) -> Obj:
    name = source.name
    if program is None:
        raise SourceError(f"the Program {name} does not exist")
    if programs.digest_of(program) != source.digest:
        raise SourceError(f"the Program {name} has changed since this run was asked for")
    return {"name": name, "runtime": "yaml"} | compact(**{key: dig(program, "program", key) for key in _SECTIONS})


def write(settings: Obj, root: Path) -> Path:
    with tree.replacing(root) as files:
        tree.make_way(root, "Pulumi.yaml", files).write_text(yaml.dump(settings, Dumper=_Dumper, sort_keys=False))
    return root
