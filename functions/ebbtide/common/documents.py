"""JSON and YAML from outside, within limits on size and nesting."""

import json
import math
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ebbtide.common.errors import BadInput, TooLarge
from ebbtide.common.nesting import TOO_DEEP, shallow

MAX_BODY_BYTES = 4 * 2**20
MAX_FILE_BYTES = 64 * 2**20
_MOST_SEPARATORS = 4_000_000
_SPACE = re.compile(r"\s*")


def parse_json(data: bytes) -> Any:
    try:
        return shallow(json.loads(data, parse_float=_finite, parse_constant=_finite))
    except RecursionError:
        raise BadInput(TOO_DEEP) from None
    except ValueError as error:
        raise BadInput(TOO_DEEP if isinstance(error, BadInput) else f"malformed JSON: {_cause(error)}") from None


def read_file(path: Path) -> Iterator[tuple[str, Any]]:
    """Each value in a JSON, JSON Lines or YAML file, after its `file:line`. A top-level list gives its items."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise TooLarge(f"{path}: larger than {MAX_FILE_BYTES >> 20} MiB; split it")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not UTF-8 text; save it as UTF-8") from None
    return read_text(text, str(path))


def read_text(text: str, path: str) -> Iterator[tuple[str, Any]]:
    """The same for text that came from `path`."""
    from ebbtide.common import yaml_text  # Slow to import, and a function reads no files.

    reader = _json_values if re.match(r'\s*(\[\s*)?\{\s*"', text) else yaml_text.values
    return reader(text, path)


def items_of(document: Any) -> list[Any]:
    """Those of a manifest of the kind List, or else the document itself."""
    is_list = isinstance(document, dict) and document.get("kind") == "List" and isinstance(document.get("items"), list)
    return list(document["items"]) if is_list else [document]


@contextmanager
def located(where: str) -> Iterator[None]:
    """Puts `where` before the message of bad input found in the block."""
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{where}: {error}") from None


def _cause(error: Exception) -> str:
    """Python's own words advise a call that only a programmer could make."""
    too_long = f"a number has more than {sys.get_int_max_str_digits():,} digits"
    return too_long if "set_int_max_str_digits" in str(error) else str(error)


def _finite(text: str) -> float:
    """Python would read NaN, Infinity and 1e999, and write them back for other programs to choke on."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number


def _json_values(text: str, path: str) -> Iterator[tuple[str, Any]]:
    if sum(map(text.count, "[{,")) > _MOST_SEPARATORS:  # A value takes far more memory than its text.
        raise TooLarge(f"{path}: more than {_MOST_SEPARATORS:,} commas and opening brackets; split it")
    decoder, line, counted = json.JSONDecoder(parse_float=_finite, parse_constant=_finite), 1, 0

    def skip_space(position: int) -> int:
        return match.end() if (match := _SPACE.match(text, position)) else position

    def where(position: int) -> str:
        nonlocal line, counted
        line, counted = line + text.count("\n", counted, position), position
        return f"{path}:{line}"

    def decode(position: int) -> tuple[Any, int]:
        try:
            value, end = decoder.raw_decode(text, position)
            return shallow(value), skip_space(end)
        except json.JSONDecodeError as error:
            begun = where(position)
            raise BadInput(
                f"{begun}: malformed JSON: {error.msg} (line {error.lineno}, column {error.colno})"
            ) from None
        except (RecursionError, ValueError) as error:
            raise BadInput(
                f"{where(position)}: {TOO_DEEP if isinstance(error, RecursionError) else _cause(error)}"
            ) from None

    position = skip_space(0)
    while position < len(text):
        value, end = decode(position)
        if isinstance(value, list):
            for item in value:
                position = skip_space(position + 1)
                yield where(position), item
                position = decode(position)[1]
        else:
            yield where(position), value
        position = end
