"""Sizes as they are written for the API server, and for people."""

from hypothesis import given
from hypothesis import strategies as st

from ebbtide.common.quantities import MAX_BYTES, bytes_quantity, format_bytes, parse_quantity
from tests.controllers.scratch.builders import MI


@given(st.integers(0, MAX_BYTES) | st.integers(0, 2**20).map(lambda count: count << 20))
def test_a_written_quantity_is_exact(count):
    assert parse_quantity(bytes_quantity(count)) == count


def test_sizes_for_people():
    assert list(map(format_bytes, (0, 1000, 1536, 100 * MI, 2**63))) == ["0B", "1000B", "1.5Ki", "100Mi", "8Ei"]
