"""Text from the cluster, on a terminal or a page."""

from ebbtide.common.display import plain


def test_controls_are_dropped_and_a_change_of_direction_is_spelt_out():
    assert plain("\x1b[31mred\x07\tcafé\u202etxt.exe\n") == "red\tcafé\\u202etxt.exe\n"
