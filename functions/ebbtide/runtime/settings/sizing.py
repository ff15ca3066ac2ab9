from ebbtide.runtime.settings.group import Group


class Sizing(Group):
    """The settings of the `sizing` function."""
