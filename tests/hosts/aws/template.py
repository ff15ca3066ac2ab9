"""serverless.yml as data, with what it includes. `!Ref X` reads as `{"Ref": "X"}`, and parameters stay as written."""

import re
from functools import reduce

import yaml

from ebbtide.kube.merge import merge
from tests.support.lambda_runtime import ROOT


class _Loader(yaml.SafeLoader):
    def intrinsic(self, name, node):
        scalar = isinstance(node, yaml.ScalarNode)
        value = self.construct_scalar(node) if scalar else self.construct_sequence(node, deep=True)
        return {name if name == "Ref" else f"Fn::{name}": value.split(".") if name == "GetAtt" else value}


_Loader.add_multi_constructor("!", _Loader.intrinsic)


def _resolved(value, variables):
    """Fills in each variable that is a whole value."""
    if isinstance(value, dict):
        return {key: _resolved(each, variables) for key, each in value.items()}
    if isinstance(value, list):
        return [_resolved(each, variables) for each in value]
    found = re.fullmatch(r"\$\{(.+)\}", str(value))
    return _resolved(variables[found[1]], variables) if found and found[1] in variables else value


def read(root):
    included = "infra/lambda/functions.yml"
    main, generated = (yaml.load((root / name).read_text(), _Loader) for name in ("serverless.yml", included))
    variables = {f"self:custom.{key}": value for key, value in main["custom"].items()}
    variables |= {f"file({included}):{key}": value for key, value in generated.items()}
    template = _resolved(main, variables)
    return template | {section: reduce(merge, template[section]) for section in ("functions", "resources")}


TEMPLATE = read(ROOT)
FUNCTIONS, RESOURCES = TEMPLATE["functions"], TEMPLATE["resources"]["Resources"]
#: The functions that have a queue.
QUEUED = [name for name, function in FUNCTIONS.items() if "events" in function]


def fixed_variables(function):
    """Those that are the same in every deployment."""
    variables = FUNCTIONS[function].get("environment", {})
    return {name: value for name, value in variables.items() if isinstance(value, str) and "${" not in value}


def rights(role):
    """Each action with the attribute that names its resource, of those that the role has in every deployment."""
    (policy,) = RESOURCES[role]["Properties"]["Policies"]
    statements = [each for each in policy["PolicyDocument"]["Statement"] if "Fn::If" not in each]
    return {(action, ".".join(each["Resource"]["Fn::GetAtt"])) for each in statements for action in each["Action"]}
