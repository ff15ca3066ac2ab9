"""From a push to a run, through a host for pushes that shares the queue of the `stack` function."""

import urllib3

from ebbtide.hosts.serve import admitting
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.objects import dig
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from tests.support import pushes


def test_a_push_runs_the_new_commit_long_before_the_next_poll(live):
    live.stack(annotations={names.POLL_EVERY: "1h"}, commit=None, branch="main")
    live.ended()
    pushed = live.repository.commit({"note": "new"})
    (secret := live.folder / "secret").write_text(pushes.SECRET)
    queue = f"sqlite:///{live.site.cluster.folder}/stack/queue.db"
    body, headers = pushes.github("refs/heads/main", live.repository.url.replace("git://", "https://") + ".git")
    with admitting(AllSettings(concerns="none", push_secret_file=str(secret), queue=queue, port=0)) as url:
        assert urllib3.request("POST", f"{url}/push", body=body, headers=headers, timeout=60).status == 202
    live.until(lambda: dig(live.get(STACK), "status", "lastUpdate", "lastSuccessfulCommit") == pushed)
