"""Reading from Secrets Manager."""

from botocore.exceptions import BotoCoreError, ClientError

from ebbtide.common import aws
from ebbtide.common.errors import EbbtideError


def read_secret(name: str) -> str:
    try:
        store = aws.client("secretsmanager", read_timeout=5)
        return str(store.get_secret_value(SecretId=name).get("SecretString", ""))
    except (BotoCoreError, ClientError) as error:
        raise EbbtideError(f"cannot read the secret {name}: {error}") from None
