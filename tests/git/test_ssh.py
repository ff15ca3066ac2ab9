"""User keys and host keys over ssh."""

import subprocess

import pytest

from ebbtide.git.credentials import Credentials, SourceError
from ebbtide.git.remote import Remote
from tests.git.servers import make_key

PASSPHRASE = "open sesame"


@pytest.fixture
def resolve(sshd, origin):
    def resolve(key=sshd.key, passphrase=None, hosts=sshd.hosts["ed25519"]):
        return Remote(f"{sshd.url}/{origin.folder.name}", Credentials(None, passphrase, key, hosts), 30).resolve("main")

    return resolve


@pytest.mark.parametrize(
    ("options", "passphrase"),
    [("-ted25519", PASSPHRASE), ("-tecdsa", None), ("-trsa -b2048", None), ("-trsa -b2048 -mPEM", PASSPHRASE)],
)
def test_each_kind_of_key_opens_the_repository(sshd, origin, resolve, tmp_path, options, passphrase):
    key, public = make_key(tmp_path / "key", *options.split(), "-N", passphrase or "")
    sshd.authorized.write_text(sshd.authorized.read_text() + public)
    assert origin.commit({}) == resolve(key, passphrase)


def test_a_key_and_known_hosts_that_were_saved_on_windows_work(sshd, origin, resolve):
    key, hosts = (text.replace("\n", "\r\n") for text in (sshd.key, f"# A comment\n\n{sshd.hosts['ed25519']}"))
    assert origin.commit({}) == resolve(key, hosts=hosts)


def test_known_hosts_may_be_hashed_and_name_any_of_the_servers_keys(sshd, origin, resolve, tmp_path):
    (hosts := tmp_path / "known_hosts").write_text(sshd.hosts["ecdsa"])
    subprocess.run(["ssh-keygen", "-H", "-f", hosts], check=True)
    assert origin.commit({}) == resolve(hosts=hosts.read_text())


@pytest.mark.parametrize(
    ("passphrase", "message"),
    [(None, "passphrase is wrong"), ("open barley", "passphrase is wrong"), (PASSPHRASE, "Authentication failed")],
)
def test_a_key_that_is_locked_or_not_authorized_is_refused_and_not_repeated(resolve, tmp_path, passphrase, message):
    key, _ = make_key(tmp_path / "key", "-N", PASSPHRASE)
    with pytest.raises(SourceError, match=message) as caught:
        resolve(key, passphrase)
    assert not [secret for secret in ("sesame", "barley", *key.splitlines()) if secret in str(caught.value)]


def test_an_unknown_host_is_refused_with_its_fingerprint_and_the_remedy(sshd, resolve):
    listing = subprocess.check_output(["ssh-keygen", "-lf-"], input=sshd.hosts["ed25519"], text=True)
    with pytest.raises(SourceError, match=r"is unknown.*ssh-keyscan") as caught:
        resolve(hosts="")
    assert listing.split()[1] in str(caught.value)


def test_a_changed_host_key_is_refused(sshd, resolve, tmp_path):
    with pytest.raises(SourceError, match="differs from the one in known_hosts"):
        resolve(hosts=f"{sshd.hosts['ed25519'].split()[0]} {make_key(tmp_path / 'other')[1]}")
