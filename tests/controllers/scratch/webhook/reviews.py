"""AdmissionReviews of new pods."""

from ebbtide.common.errors import EbbtideError
from ebbtide.hosts.settings import AllSettings
from ebbtide.runtime.admission import review
from tests.controllers.scratch.builders import pod


def asking(obj):
    request = {"uid": "u", "kind": {"group": "", "kind": "Pod"}, "operation": "CREATE", "object": obj}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def answer(mutator, pod_spec, **metadata):
    return review(asking(pod("p", pod_spec, **metadata)), [mutator], AllSettings())["response"]


def no_cluster():
    raise EbbtideError("no cluster")
