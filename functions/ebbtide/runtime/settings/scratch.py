from ebbtide.runtime.settings.group import Group


class Scratch(Group):
    """The settings of the `scratch` function."""
