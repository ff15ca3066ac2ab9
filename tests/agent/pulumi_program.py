"""A Pulumi program with one resource, a file, which it can also read back."""

from pathlib import Path

import pulumi
from pulumi import dynamic


class Files(dynamic.ResourceProvider):
    def create(self, props):
        Path(props["path"]).write_text(props["text"])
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
File(Files(), "note", {"path": config.require("path"), "text": config.get("word", "unset")})
pulumi.export("net", config.get_object("net"))
pulumi.export("nested", {"token": config.get_secret("token")})
