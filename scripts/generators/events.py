"""docs/reference/events.md, from the schemas and samples in events/."""

import json
from collections.abc import Iterator

from generators.files import ROOT
from generators.markdown import table


def paragraphs() -> Iterator[str]:
    yield "# Event types"
    yield (
        "These are the CloudEvents that the functions take. `ebbtide replay` runs their samples. "
        "See [Running](running.md#events) for how they are sent."
    )
    samples = {json.loads(path.read_text())["type"]: path.name for path in ROOT.glob("events/*.json")}
    rows = [
        (f"`{type_}`", schema["description"], f"`{samples[type_]}`", f"`{path.name}`")
        for path in ROOT.glob("events/schemas/*.json")
        for schema in [json.loads(path.read_text())]
        for type_ in schema["properties"]["type"]["enum"]
    ]
    yield table(("Type", "Meaning", "Sample in `events/`", "JSON Schema in `events/schemas/`"), sorted(rows))
