"""Takes a commit's trees out of a pack, in memory and within limits."""

import hashlib
import io
import stat

from dulwich import pack
from dulwich.object_format import DEFAULT_OBJECT_FORMAT
from dulwich.objects import Commit, Tree, parse_tree

from ebbtide.git.credentials import SourceError

MAX_BYTES = 32 * 2**20
#: A server that cannot leave the files out sends them all.
_MAX_UNPACKED = 8 * MAX_BYTES
_TOO_LARGE = f"the commit is larger than {MAX_BYTES >> 20} MiB, and the server cannot leave its files out"


class Pack(io.BytesIO):
    def add(self, chunk: bytes) -> int:
        if self.tell() + len(chunk) > MAX_BYTES:
            raise SourceError(_TOO_LARGE)
        return self.write(chunk)

    def trees(self, commit: str) -> tuple[bytes, dict[bytes, bytes]]:
        """The id of the commit's root, and each tree by its id."""
        size, trees, roots = self.tell(), {}, {}
        self._check_sizes()
        self.seek(0)
        with pack.PackData.from_file(self, DEFAULT_OBJECT_FORMAT, size) as data:
            for found in pack.PackInflater.for_pack_data(data):
                if isinstance(found, Tree):
                    trees[bytes(found.id)] = found.as_raw_string()
                elif isinstance(found, Commit):
                    roots[found.id.decode()] = found.tree
        below = (id_ for tree in trees.values() for _, mode, id_ in parse_tree(tree, 20) if stat.S_ISDIR(mode))
        if commit not in roots or not {roots[commit], *below} <= trees.keys():
            raise SourceError(f"the server did not send all of {commit}")
        return roots[commit], trees

    def _check_sizes(self) -> None:
        """Each object states its size, which is checked before it is unpacked."""
        self.seek(0)
        total, (_, count) = 0, pack.read_pack_header(self.read)
        for _ in range(count):
            start, (first, *more) = self.tell(), pack.take_msb_bytes(self.read)[0]
            size = (first & 0x0F) + sum((byte & 0x7F) << (4 + 7 * place) for place, byte in enumerate(more))
            if size > MAX_BYTES or (total := total + size) > _MAX_UNPACKED:
                raise SourceError(_TOO_LARGE)
            self.seek(start)
            self.seek(-len(pack.unpack_object(self.read, hashlib.sha1)[1]), io.SEEK_CUR)
