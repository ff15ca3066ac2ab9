"""`--hypothesis-profile=long` takes fresh seeds, and many more examples."""

from hypothesis import settings

settings.register_profile("long", settings.get_profile("seeded"), derandomize=False, max_examples=2000, print_blob=True)
