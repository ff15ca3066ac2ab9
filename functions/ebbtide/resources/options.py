"""The annotations that hold lists, which both the controllers and the agent read."""

import re
from collections.abc import Sequence

from ebbtide.common.errors import BadInput
from ebbtide.resources import names

MAX_ENTRIES = 100
# A comma in quotes or brackets belongs to the entry.
_ENTRY = re.compile(r'(?:"[^"\n]*+"|\{[^{}\n]*+\}|\[[^][\n]*+\]|[^,;\n])++')
_SETTING = re.compile(r"""(?P<key>\w+) *= *(?:(["'])(?P<quoted>[^"']*)\2|(?P<bare>\{.*\}|\[.*\]|[^\s"']+))""")
_SECRET = re.compile(
    r"(?i)(password|secret|token|credentials|conn_str|http_auth|headers|_pem"
    r"|(access|secret|private|client|encryption|customer)_key)$"
)


def entries(text: str | None) -> list[str]:
    found = list(filter(None, (each.strip() for each in _ENTRY.findall(text or ""))))
    if len(found) > MAX_ENTRIES or not all(each.isprintable() and len(each) <= 1000 for each in found):
        raise BadInput(f"must be at most {MAX_ENTRIES} entries of at most 1,000 printable characters")
    return found


def backend_config(text: str | None) -> list[str]:
    """As `-backend-config` takes each. A slip could name another state, so none is guessed at, or repeated."""
    found = []
    for entry in entries(text):
        if "=" not in entry:
            found.append(entry)
        elif not (setting := _SETTING.fullmatch(entry)):
            raise BadInput("give each file or KEY=VALUE by itself, with commas between; quote a value that has a space")
        elif _SECRET.search(setting["key"]) or re.search(r"://[^/]*@", entry):
            raise BadInput(f"{setting['key']} is a secret; give it through envRefs, or in a mounted file")
        else:
            found.append(f"{setting['key']}={setting['quoted'] or setting['bare'] or ''}")
    return found


def named_files(var_files: Sequence[str], backend: Sequence[str]) -> dict[str, str]:
    """Each file that must exist, with the annotation that names it."""
    of_backend = {entry: names.BACKEND_CONFIG for entry in backend if "=" not in entry}
    return dict.fromkeys(var_files, names.VAR_FILES) | of_backend
