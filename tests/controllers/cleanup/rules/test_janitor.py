"""kube-janitor's annotations and rules, on single objects."""

import pytest

from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.rules.janitor import janitor_rule
from ebbtide.kube.kinds import CONFIG_MAP
from ebbtide.resources.cleanup.janitor import Janitor
from tests.controllers.cleanup.builders import NOW, thing


@pytest.mark.parametrize(
    ("annotations", "reason"),
    [
        ({}, "TimeToLiveExpired"),
        ({"janitor/ttl": "1w"}, "NotExpired"),
        ({"janitor/ttl": "FOREVER"}, "NoExpiry"),
        ({"janitor/ttl": "0s"}, "NoExpiry"),
        ({"janitor/ttl": "1h30m"}, "BadAnnotation"),
        ({"janitor/ttl": "9" * 30 + "w"}, "BadAnnotation"),
        ({"janitor/ttl": "forever", "janitor/expires": "2030-01-09"}, "ExpiryTimeReached"),
        ({"janitor/ttl": "soon", "janitor/expires": "2030-01-09T23:59"}, "ExpiryTimeReached"),
        ({"janitor/ttl": "forever", "janitor/expires": "0001-01-01"}, "ExpiryTimeReached"),
        ({"janitor/ttl": "forever", "janitor/expires": "01/02/2030"}, "BadAnnotation"),
        ({"janitor/ttl": "forever", "janitor/expires": "2030-01-10T00:30:00Z"}, "DeleteNotification"),
        ({"janitor/ttl": "7230m", "janitor/notified": "yes"}, "NotExpired"),
        ({"deployed": "2030-01-09T12:00:00Z"}, "NotExpired"),
        ({"deployed": "2020-01-01T00:00:00Z", "janitor/ttl": "1w"}, "NotExpired"),
        ({"deployed": "yesterday"}, "BadAnnotation"),
    ],
)
def test_an_annotation_outranks_a_rule_that_gives_everything_a_day(annotations, reason):
    rules = [{"id": "all", "resources": ["*"], "jmespath": "metadata", "ttl": "1d"}]
    options = Janitor.read({"rules": rules, "deleteNotification": "1h", "deploymentTimeAnnotation": "deployed"}, "")
    rule = janitor_rule(options, options.rules, [CONFIG_MAP], 500, [])
    assert rule.decide(ObjectView(thing(annotations=annotations), CONFIG_MAP), NOW, None).reason == reason


def test_likely_slips_in_kube_janitors_options_get_a_warning():
    rules = [{"id": "slip", "resources": ["*"], "jmespath": "metadata.labels.env != prod", "ttl": "1d"}]
    options = Janitor.read({"rules": rules, "excludeResources": "configmap"}, "")
    exclusion, rule = janitor_rule(options, options.rules, [CONFIG_MAP], 500, []).warnings
    assert ("excluding configmap has no effect" in exclusion, "rule slip: prod" in rule) == (True, True)
