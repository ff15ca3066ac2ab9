"""Pushes as GitHub and GitLab send them: a body, and its headers."""

import hmac
import json

SECRET = "a secret"
URL = "https://git.example.com/Acme/shop.git"


def signed(body, secret=SECRET, event="push"):
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return body, {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature}"}


def github(ref="refs/heads/dev", url=URL, secret=SECRET, **more):
    repository = {"clone_url": url, "html_url": url.removesuffix(".git"), "default_branch": "main"}
    return signed(json.dumps({"ref": ref, "repository": repository} | more).encode(), secret)


def gitlab(ref="refs/heads/dev", kind="push", token=SECRET, **project):
    body = {"object_kind": kind, "ref": ref, "project": {"git_http_url": URL, "default_branch": "main"} | project}
    return json.dumps(body).encode(), {"X-Gitlab-Event": "Push Hook", "X-Gitlab-Token": token}
