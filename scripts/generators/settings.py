"""docs/reference/settings.md, with a section for each class that declares settings."""

import inspect
from collections.abc import Iterator
from pathlib import Path

from ebbtide.cli import options
from ebbtide.common.settings import Settings, variable
from ebbtide.controllers import registry
from ebbtide.hosts.settings import AllSettings
from generators.files import ROOT
from generators.markdown import code, table


def paragraphs() -> Iterator[str]:
    yield "# Settings"
    yield (
        f"Each setting is a flag and a variable: `{options.flag('kube_api_qps')}` is also "
        f"`{variable('kube_api_qps')}`. The flag wins. `PORT` sets the port too. "
        "A time is a number of seconds or a duration such as `1h30m`."
    )
    # What is most widely shared comes first, and the controllers' own last.
    groups = [each for each in reversed(AllSettings.__mro__) if issubclass(each, Settings)]
    for group in sorted(groups, key=lambda each: each.__module__.startswith("ebbtide.controllers.")):
        own = {name: field for name, field in group.model_fields.items() if name in inspect.get_annotations(group)}
        if own:
            yield f"## {group.__name__.removesuffix('Settings') or 'General'}"
            yield _origin(group)
            rows = [
                (code(options.flag(name)), code(field.default), field.description or "") for name, field in own.items()
            ]
            yield table(("Flag", "Default", "Meaning"), rows)


def _origin(group: type[Settings]) -> str:
    path = Path(inspect.getfile(group)).relative_to(ROOT)
    users = [each.name for each in registry.load_all() if issubclass(each.settings, group)]
    whom = "every controller" if len(users) == len(registry.NAMES) else ", ".join(map(code, users)) or "the host"
    return f"For {whom}. Declared in `{path.relative_to('functions/ebbtide')}`."
