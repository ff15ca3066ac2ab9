"""Our reading of quantities beside that of the real API server."""

import re
from fractions import Fraction

from hypothesis import example, given, settings
from hypothesis import strategies as st

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import parse_quantity
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind

TEMPLATE = Kind("v1", "PodTemplate", "podtemplates")
UNITS = {suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)}
UNITS |= {f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", 1)}
NUMBERS = st.from_regex(r"[+-]?([0-9]{1,12}(\.[0-9]{0,12})?|\.[0-9]{1,12})", fullmatch=True)
SUFFIXES = st.sampled_from(list(UNITS)) | st.from_regex(r"[eE][+-]?0{0,2}[0-9]{1,2}", fullmatch=True)


def theirs(kube, text):
    """The amount that the API server stores, by the canonical form in which it gives it back."""
    pod = {"containers": [{"name": "c", "image": "i"}], "volumes": [{"name": "v", "emptyDir": {"sizeLimit": text}}]}
    try:
        body = TEMPLATE.new({"name": "q"}, template={"spec": pod})
        stored = kube.request("POST", TEMPLATE.path("default"), body, query={"dryRun": "All"})
    except ApiError as error:
        if error.code not in (400, 422):
            raise
        return "negative" if error.code == 422 else None
    number, suffix = re.fullmatch(
        r"(.*?)([a-zA-Z]*)", stored["template"]["spec"]["volumes"][0]["emptyDir"]["sizeLimit"]
    ).groups()
    return Fraction(number) * UNITS[suffix]


def ours(text):
    try:
        return "negative" if (amount := parse_quantity(text)) < 0 else amount
    except BadInput:
        return None


@settings(max_examples=250)
@given(st.tuples(NUMBERS, SUFFIXES).map("".join) | st.text("0159.+-eEiKkMmGB _", max_size=5))
@example("0.1n")
@example("-0.1n")
@example("9Ei")
@example("1.0000000000001Ki")
@example("1e100")
@example(" 1Gi ")
@example("\u0661")
def test_quantities_agree_with_the_api_server(bare_site, text):
    mine, real = ours(text), theirs(bare_site.admin, text)
    if mine is None and real == 0:
        assert not re.match(r"\s*[+-]?\.?[0-9]", text)  # Text with no number, which only we refuse.
    elif isinstance(mine, Fraction) and mine >= 10**21 and not re.search(r"[eE][+-]?[0-9]", text):
        assert real is not None  # There is no suffix above E, so the API server gives such an amount back wrongly.
    else:
        assert mine == real
