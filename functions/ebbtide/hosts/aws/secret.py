"""Reading from Secrets Manager."""

from botocore.exceptions import BotoCoreError, ClientError

from ebbtide.api.errors import EbbtideError
from ebbtide.runtime import aws


def read_secret(name: str) -> str:
    try:
        store = aws.client("secretsmanager", read_timeout=5)
        return str(store.get_secret_value(SecretId=name).get("SecretString", ""))
    except (BotoCoreError, ClientError) as error:
        raise EbbtideError(f"cannot read the secret {name}: {error}") from None
