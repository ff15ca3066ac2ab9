"""docs/reference/commands.md, from the command line's definition."""

import inspect
from collections.abc import Iterator

import click

from ebbtide.cli import main, options
from ebbtide.hosts.settings import AllSettings
from generators.markdown import code, table

_MOST_SETTINGS_NAMED = 10


def paragraphs() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Commands find the cluster as kubectl does. Those that use your cluster also take the settings "
        f"{', '.join(code(options.flag(name)) for name in options.CLUSTER)}. "
        "Exit codes are 0 for done, 1 for failed, and 2 for bad usage or input."
    )
    for heading, section in main.SECTIONS.items():
        yield f"## {heading}"
        for name in section:
            command = main.command(name)
            below = command.commands if isinstance(command, click.Group) else {"": command}
            for word, each in below.items():
                yield from _command(f"{name} {word}".strip(), each)


def _command(name: str, command: click.Command) -> Iterator[str]:
    context = click.Context(command)
    yield f"### {name}"
    yield f"    ebbtide {name} {' '.join(command.collect_usage_pieces(context))}"
    yield inspect.cleandoc(command.help or "")
    flags = [each for each in command.params if isinstance(each, click.Option)]
    own = [each.get_help_record(context) for each in flags if each.name not in AllSettings.model_fields]
    if rows := [(code(flag), " ".join(text.split())) for flag, text in filter(None, own)]:
        yield table(("Option", "Meaning"), rows)
    taken = [each.name for each in flags if each.name in AllSettings.model_fields.keys() - set(options.CLUSTER)]
    if len(taken) > _MOST_SETTINGS_NAMED:
        yield "`--help` lists the many [settings](settings.md) that it takes."
    elif taken:
        yield f"[Settings](settings.md): {', '.join(code(options.flag(name)) for name in taken)}."
