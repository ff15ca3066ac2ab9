"""A run's outputs, and how the Stack's status shows them."""

from ebbtide.common.documents import parse_json
from ebbtide.kube.objects import Obj
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names, outputs
from ebbtide.resources.outputs import Output

# Every reader of the Stack pays for its status, so large outputs stay in their Secret.
MAX_OUTPUT_BYTES = 128 * 1024


def of_run(secret: SecretView) -> dict[str, Output]:
    """From the Secret of an Update, by name."""
    true_names = {outputs.key_of(name): name for name in outputs.shapes_in(secret.annotations)}
    try:
        hidden = set(parse_json((secret.annotations.get(names.SECRET_OUTPUTS) or "[]").encode()))
        return {true_names.get(key, key): Output(parse_json(text), key in hidden) for key, text in secret.data.items()}
    except (ValueError, TypeError):  # Someone edited the Secret, so which values are secret is unknown.
        return {key: Output(text.decode(errors="replace"), True) for key, text in secret.data.items()}


def shown(found: dict[str, Output], secret: str) -> Obj:
    status: Obj = {}
    room, sizes = MAX_OUTPUT_BYTES, {name: len(each.text.encode()) for name, each in found.items()}
    for name in sorted(found, key=sizes.__getitem__):
        if found[name].is_sensitive:
            status[name] = outputs.MASKED
        elif (room := room - sizes[name]) < 0:
            status[name] = f"{outputs.TOO_LARGE}{secret}]"
        elif found[name].value is not None:  # The API server would drop a null, at every write.
            status[name] = found[name].value
    return status
