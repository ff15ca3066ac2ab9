"""How a Lambda function reaches its cluster: as its own IAM role on EKS, or else with a kubeconfig from a secret."""

import base64
import ssl
import time
from collections.abc import Callable
from functools import lru_cache

import urllib3
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest

from ebbtide.common import aws
from ebbtide.common.errors import BadInput
from ebbtide.hosts.aws.secret import read_secret
from ebbtide.hosts.aws.settings import LambdaSettings
from ebbtide.kube import kubeconfig
from ebbtide.kube.client import Connection

# EKS takes a token for 15 minutes, whatever it says itself. Signing is local and cheap.
RENEW_SECONDS = 300


def sign_in(settings: LambdaSettings) -> Connection:
    if bool(settings.eks_cluster) == bool(settings.kubeconfig_secret):
        raise BadInput("set either EBBTIDE_EKS_CLUSTER or EBBTIDE_KUBECONFIG_SECRET")
    if settings.kubeconfig_secret:
        return kubeconfig.from_text(read_secret(settings.kubeconfig_secret), f"the secret {settings.kubeconfig_secret}")
    if not (settings.eks_cluster and settings.eks_ca and (settings.eks_endpoint or "").startswith("https://")):
        raise BadInput("EBBTIDE_EKS_CLUSTER needs EBBTIDE_EKS_ENDPOINT, an https:// URL, and EBBTIDE_EKS_CA")
    try:
        trust = ssl.create_default_context(cadata=base64.b64decode(settings.eks_ca).decode())
    except (ValueError, ssl.SSLError):
        raise BadInput("EBBTIDE_EKS_CA must be a PEM certificate in base64, as describe-cluster prints it") from None
    # The authority of an old cluster has no key identifier. kubectl takes it, and Python from 3.13 would not.
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    url = str(settings.eks_endpoint).rstrip("/")
    return Connection(url, urllib3.PoolManager(ssl_context=trust), eks_authorization(settings.eks_cluster))


def eks_authorization(cluster: str, clock: Callable[[], float] = time.time) -> Callable[[], str]:
    """Goes by the wall clock, which also runs while Lambda has the process frozen."""
    region, credentials = aws.session().get_config_variable("region"), aws.session().get_credentials()
    if not region or not credentials:
        raise BadInput("signing in to EKS needs an AWS region and credentials")
    domain = "amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"
    url = f"https://sts.{region}.{domain}/?Action=GetCallerIdentity&Version=2011-06-15"

    @lru_cache(maxsize=1)
    def token(period: int) -> str:
        request = AWSRequest("GET", url, headers={"x-k8s-aws-id": cluster})
        SigV4QueryAuth(credentials.get_frozen_credentials(), "sts", region, expires=60).add_auth(request)
        return base64.urlsafe_b64encode(str(request.url).encode()).decode().rstrip("=")

    return lambda: f"Bearer k8s-aws-v1.{token(int(clock() // RENEW_SECONDS))}"
