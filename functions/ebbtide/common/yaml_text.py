"""YAML, read as the JSON that it stands for, and measured before any tree is built."""

import math
from collections.abc import Iterator
from typing import Any

import yaml

from ebbtide.common.errors import BadInput
from ebbtide.common.nesting import MAX_DEPTH, TOO_DEEP

MAX_NODES = 250_000
MAX_ALIASED_NODES = _MOST_DOCUMENTS = 100_000
_MAX_ALIASED_TEXT = 64 * 2**20
# PyYAML takes quadratic time over a number in base 60, and libyaml over a list of tags.
_LONGEST_NUMBER = _MOST_TAGS = 100
_TAG = "tag:yaml.org,2002:"


def values(text: str, path: str) -> Iterator[tuple[str, Any]]:
    """Each document after its `file:line`. A top-level list gives its items."""
    loader, where = _Loader(text), path
    try:
        _check_limits(text, path)
        while loader.check_node():
            root: Any = loader.get_node()
            for node in root.value if isinstance(root, yaml.SequenceNode) else [root]:
                where = f"{path}:{node.start_mark.line + 1}"
                if (value := loader.construct_document(node)) is not None:
                    yield where, value
    except yaml.MarkedYAMLError as error:
        line, index = (mark.line + 1, mark.index) if (mark := error.problem_mark) else (1, 0)
        near = text[max(0, index - 80) : index + 1]
        hint = "; is there a tab or a no-break space in place of a space?" if {"\t", "\xa0"} & set(near) else ""
        raise BadInput(f"{path}:{line}: malformed YAML: {str(error.problem)[:200]}{hint}") from None
    except BadInput:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{where}: malformed YAML: {str(error).splitlines()[0]}") from None
    except LookupError:  # How PyYAML fails on `!!bool perhaps` or an empty `!!int`.
        raise BadInput(f"{where}: malformed YAML: a value does not fit its tag") from None


class _Loader(yaml.CSafeLoader):
    """Leaves keys and dates as the text they are in JSON, and refuses a key that would overwrite another."""

    def resolve(self, kind: type[yaml.Node], value: Any, implicit: Any) -> Any:
        is_long = kind is yaml.ScalarNode and len(value) > _LONGEST_NUMBER
        return f"{_TAG}str" if is_long else super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        keys = set()
        for key, _ in node.value if not getattr(node, "flattened", False) else ():
            if isinstance(key, yaml.ScalarNode) and key.tag != f"{_TAG}merge":
                if key.value in keys:
                    raise _malformed(key, f"the key {key.value[:80]} occurs twice")
                keys.add(key.value)
                key.tag = f"{_TAG}str"
        vars(node)["flattened"] = True  # Merged keys may repeat, and an alias brings the node here again.
        super().flatten_mapping(node)


def _number(loader: _Loader, node: Any) -> Any:
    read = yaml.CSafeLoader.yaml_constructors[node.tag]
    if len(loader.construct_scalar(node)) > _LONGEST_NUMBER or not math.isfinite(number := read(loader, node)):
        raise _malformed(node, "this number is too large, or not finite")
    return number


def _not_in_json(loader: _Loader, node: yaml.Node) -> None:
    raise _malformed(node, f"JSON has nothing like !!{node.tag.removeprefix(_TAG)}")


def _malformed(node: yaml.Node, problem: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


_CONSTRUCTORS: dict[str, Any] = {"int": _number, "float": _number, "timestamp": _Loader.construct_scalar}
for _name, _construct in (_CONSTRUCTORS | dict.fromkeys(("binary", "set", "omap", "pairs"), _not_in_json)).items():
    _Loader.add_constructor(_TAG + _name, _construct)


def _check_limits(text: str, path: str) -> None:
    if text.count("%TAG") > _MOST_TAGS:
        raise BadInput(f"{path}: more than {_MOST_TAGS} %TAG directives")
    meter = _Meter()
    for event in yaml.parse(text, _Loader):
        if problem := meter.add(event):
            raise BadInput(f"{path}:{event.start_mark.line + 1 if event.start_mark else 1}: {problem}")


class _Meter:
    """Counts an alias as all that it stands for, since a few nested ones can stand for billions of values."""

    def __init__(self) -> None:
        self._nodes = self._text = self._aliased_nodes = self._aliased_text = self._documents = 0
        #: For each collection that has not ended: its anchor, and the nodes and text before it.
        self._opened: list[tuple[str | None, int, int]] = []
        #: For the document and each of those: how deep its members are so far.
        self._depths = [0]
        #: By anchor: nodes, text and depth.
        self._sizes: dict[str | None, tuple[int, int, int]] = {}

    def add(self, event: yaml.Event) -> str | None:
        """The limit that this event passes, if any."""
        depth = 0
        if isinstance(event, yaml.ScalarEvent):
            self._nodes, self._text = self._nodes + 1, self._text + len(event.value)
            self._sizes[event.anchor] = 1, len(event.value), 0
        elif isinstance(event, yaml.CollectionStartEvent):
            self._opened.append((event.anchor, self._nodes, self._text))
            self._depths.append(0)
            self._nodes += 1
            self._sizes[event.anchor] = MAX_ALIASED_NODES + 1, 0, 0  # Until it ends, an alias to it is a circle.
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, nodes, text), depth = self._opened.pop(), self._depths.pop() + 1
            self._sizes[anchor] = self._nodes - nodes, self._text - text, depth
        elif isinstance(event, yaml.AliasEvent):
            nodes, text, depth = self._sizes.get(event.anchor, (1, 0, 0))
            self._nodes, self._aliased_nodes = self._nodes + nodes, self._aliased_nodes + nodes
            self._text, self._aliased_text = self._text + text, self._aliased_text + text
        else:
            self._nodes, self._documents = 0, self._documents + isinstance(event, yaml.DocumentStartEvent)
        self._depths[-1] = max(self._depths[-1], depth)
        return TOO_DEEP if len(self._opened) + depth > MAX_DEPTH else self._excess()

    def _excess(self) -> str | None:
        if self._aliased_nodes > MAX_ALIASED_NODES:
            return f"aliases stand for more than {MAX_ALIASED_NODES} values"
        if self._aliased_text > _MAX_ALIASED_TEXT:
            return f"aliases stand for more than {_MAX_ALIASED_TEXT >> 20} MiB of text"
        if self._documents > _MOST_DOCUMENTS:
            return f"more than {_MOST_DOCUMENTS} documents; split the file"
        if self._nodes > MAX_NODES:
            return f"more than {MAX_NODES} values in one document; split it with ---, or use JSON"
        return None
