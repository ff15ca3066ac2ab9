"""A run's outputs, as the Stack's status shows them."""

from ebbtide.common.documents import parse_json
from ebbtide.kube.objects import Obj
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names

# Every reader of the Stack pays for its status, so large outputs stay in their Secret.
MAX_OUTPUT_BYTES = 128 * 1024


def shown_outputs(secret: SecretView) -> Obj:
    shown: Obj = {}
    room, data = MAX_OUTPUT_BYTES, secret.data
    try:
        hidden = set(parse_json((secret.annotations.get(names.SECRET_OUTPUTS) or "[]").encode()))
        for key in sorted(data, key=lambda key: len(data[key])):
            if key in hidden:
                shown[key] = "[secret]"
            elif (room := room - len(data[key])) < 0:
                shown[key] = f"[too large: see the Secret {secret.name}]"
            elif (value := parse_json(data[key])) is not None:  # The API server would drop a null, at every write.
                shown[key] = value
    except (ValueError, TypeError):  # Someone edited the Secret, so which values are secret is unknown.
        return dict.fromkeys(data, "[secret]")
    return shown
