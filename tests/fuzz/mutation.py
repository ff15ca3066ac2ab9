"""Valid samples with a few faults, which get far deeper into a parser than noise does."""

import copy
import json
from pathlib import Path

from hypothesis import strategies as st

from ebbtide.common.errors import BadInput

ROOT = Path(__file__).parents[2]
ODD_TEXT = [
    *["", " ", "\n", "\r", "\0", "\ufeff", "\u0661", "\u00b2", "\u0130", "\U0001f600", "9" * 30, "x" * 300],
    *"-+.,:;/\\\"'`$%&*!?#@=|()[]{}01eZ",
    *["..", "null", "NaN", "1e999", "$patch", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"],
]
ODD_VALUES = [
    None,
    True,
    False,
    0,
    -1,
    0.5,
    1e-300,
    1e300,
    -1e300,
    2**63,
    10**400,
    [],
    {},
    [None],
    [[]],
    [{}],
    {"": {}},
]
ODD_VALUES += [{"$patch": "delete"}, {"$patch": "replace"}, [{"$patch": "replace"}], {"name": "pulumi"}, [{"name": 1}]]

_plain = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
json_values = st.recursive(
    _plain, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2), max_leaves=5
)


@st.composite
def edited(draw, samples, pieces=ODD_TEXT):
    """One of the samples, of text or bytes, with up to three stretches of it replaced."""
    text = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 3))):
        start, piece = draw(st.sampled_from(range(len(text) + 1))), draw(st.sampled_from(pieces))
        piece = piece.encode() if isinstance(text, bytes) and isinstance(piece, str) else piece
        text = text[:start] + piece + text[start + draw(st.sampled_from([0, 0, 1, 1, 4, 1000])) :]
    return text


@st.composite
def mutated(draw, samples, odd=(*ODD_VALUES, "", "x")):
    """One of the JSON samples, with up to three of its parts dropped, replaced, edited or copied from elsewhere."""
    whole = copy.deepcopy(draw(st.sampled_from(samples)))
    for _ in range(draw(st.sampled_from([1, 1, 2, 3]))):
        if not (places := list(_places(whole))):
            break
        holder, key = draw(st.sampled_from(places))
        how = draw(st.sampled_from(["replace", "edit", "edit", "drop", "copy"]))
        if how == "drop":
            del holder[key]
        elif how == "copy":
            other, name = draw(st.sampled_from(places))
            holder[key] = copy.deepcopy(other[name])
        elif how == "edit" and isinstance(holder[key], str):
            holder[key] = draw(edited([holder[key]]))
        else:
            holder[key] = copy.deepcopy(draw(st.sampled_from(odd)))
    return whole


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def accepted(read, *args, refusal=BadInput):
    """What `read` gives, or None if it refuses with a short message. Any other exception fails the test."""
    try:
        return read(*args)
    except refusal as error:
        message = str(error)
    assert 0 < len(message) < 4000, message
    return None


def is_json(value):
    """Whether any program would read the same value back."""
    return json.loads(json.dumps(value, allow_nan=False)) == value
