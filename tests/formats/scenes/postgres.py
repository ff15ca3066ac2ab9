"""The markers of the scene `sqlite`, in PostgreSQL."""

import subprocess

from ebbtide.dev import tools
from ebbtide.runtime.queues import open_queue
from tests.formats.scenes.sqlite import fill
from tests.support.postgres import VERSION, postgres


def play(stage):
    url = stage.keep(postgres(stage.folder / "postgres")).new_database()
    fill(open_queue(url))
    dump = [tools.fetch([f"postgresql {VERSION}.*"]) / "pg_dump", "--inserts", "--no-owner", url]
    lines = subprocess.check_output(dump, text=True).splitlines()
    stage.save("postgres.dump", (line for line in lines if line and not line.startswith(("--", "\\", "SET "))))
