"""The webhook's certificates renew themselves, and none is served before it is trusted."""

import base64

from ebbtide.controllers import registry
from ebbtide.hosts.http import certificates
from ebbtide.install import webhooks
from ebbtide.install.common import NAME
from ebbtide.kube.kinds import SECRET, WEBHOOK
from ebbtide.resources import names
from tests.support.builders import NOW

DAY = 86400


def test_over_three_years_each_that_follows_the_first_is_trusted_for_weeks_before_it_is_served():
    identities, known_since, served = [], {}, []
    for now in range(int(NOW), int(NOW) + 1095 * DAY, DAY):
        identities = certificates.renewed(identities, "webhook.tide.svc", now)
        known_since = dict.fromkeys(identities, now) | known_since
        current = certificates.to_serve(identities, now)
        assert len(identities) <= 2
        assert current.expires_at > now + 29 * DAY
        if current not in served:
            assert not served or now - known_since[current] > 28 * DAY
            served.append(current)
    assert len(served) == 4


def test_replicas_share_one_certificate_and_the_api_server_is_told_to_trust_it(bare, keep):
    bare.create(SECRET, names.WEBHOOK_CERTIFICATES)
    configuration = webhooks.in_cluster(registry.load_all(), bare.namespace)
    for hook in configuration["webhooks"]:  # Or the API server would call an address that is not on loopback.
        hook["objectSelector"] = {"matchLabels": {"never": "set"}}
    bare.kube.create(WEBHOOK, configuration)
    try:
        first, second = (keep(certificates.kept(bare.kube, bare.namespace, "ebbtide-webhook")) for _ in range(2))
        (bundle,) = {hook["clientConfig"]["caBundle"] for hook in bare.get(WEBHOOK, NAME)["webhooks"]}
    finally:
        bare.delete(WEBHOOK, NAME)
    assert first.read_bytes() == second.read_bytes()
    assert first.read_bytes().endswith(base64.b64decode(bundle))
    assert b"PRIVATE" not in base64.b64decode(bundle)
