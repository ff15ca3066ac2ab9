"""A second pod finds the provider that the first one fetched."""

import pytest

from ebbtide.kube.kinds import STATEFUL_SET
from ebbtide.resources import names
from tests.support import provider_mirror


@pytest.mark.long
def test_a_provider_is_fetched_once_for_two_stacks(live, keep):
    mirror = keep(provider_mirror.serving(live.folder, live.site.cluster.ca_file))
    live.commit = live.repository.commit({"main.tf": 'provider "kubernetes" {}'})
    env = {key: {"type": "Literal", "literal": {"value": value}} for key, value in mirror.env.items()}
    for name in ("app", "other"):
        live.stack(name, {names.PROVIDER_CACHE: "shared"}, config=None, envRefs=env)
        live.ended(name=name)
        assert mirror.sent == len(mirror.files["provider.zip"])
    volumes = live.get(STATEFUL_SET, "app-workspace")["spec"]["template"]["spec"]["volumes"]
    assert {"name": "providers", "persistentVolumeClaim": {"claimName": "shared"}} in volumes
