"""Settings, as the text of a flag or a variable."""

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.hosts.settings import AllSettings


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("0.5", 0.5), ("1m30s", 90)])
def test_a_time_is_seconds_or_a_duration(text, seconds):
    assert AllSettings.read({"sweep-interval": text}, "").sweep_interval == seconds


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *[("sweep-interval", text) for text in ("0", "-1", "inf", "soon")],
        *[("workers", "0"), ("port", "65536"), ("kube-api-qps", "nan"), ("max-attempts", "0"), ("log-level", "loud")],
        *[("default-memory-request", "64MB"), ("default-cpu-request", "-1"), ("wrokers", "1")],
    ],
)
def test_a_bad_setting_is_named(name, text):
    with pytest.raises(BadInput, match=f"^{name}: "):
        AllSettings.read({name: text}, "")


def test_by_default_only_loopback_is_served():
    assert (AllSettings().host, AllSettings().allow_unauthenticated) == ("127.0.0.1", False)
