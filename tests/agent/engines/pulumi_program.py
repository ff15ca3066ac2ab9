"""A Pulumi program with one resource, a file, which it can also read back."""

import os
import signal
import time
from pathlib import Path

import pulumi
from pulumi import dynamic


class Files(dynamic.ResourceProvider):
    def create(self, props):
        Path(props["path"]).write_text(props["text"])
        while Path(props["path"]).with_name("hold").exists():
            time.sleep(0.1)
        if (switch := Path(props["path"]).with_name("die")).exists():
            pid, is_engine = os.getpid(), switch.read_text() == "engine"
            switch.unlink()
            while is_engine and Path(f"/proc/{pid}/comm").read_text() != "pulumi\n":
                pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
            os.kill(pid, signal.SIGKILL)
        return dynamic.CreateResult(props["path"], props)

    def read(self, id_, props):
        return dynamic.ReadResult(id_, props | {"text": Path(id_).read_text()})

    def diff(self, id_, olds, news):
        return dynamic.DiffResult(changes=olds["text"] != news["text"])

    def update(self, id_, olds, news):
        return dynamic.UpdateResult(self.create(news).outs)

    def delete(self, id_, props):
        Path(id_).unlink()


class File(dynamic.Resource):
    pass


config = pulumi.Config()
if config.get("path"):
    File(Files(), "note", {"path": config.require("path"), "text": config.get("word", "unset")})
if config.get("second"):
    File(Files(), "second", {"path": config.require("second"), "text": "second"})
pulumi.export("net", config.get_object("net"))
pulumi.export("nested", {"token": config.get_secret("token")})
