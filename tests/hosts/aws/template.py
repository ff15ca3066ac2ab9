"""serverless.yml as data. `!Ref X` reads as `{"Ref": "X"}`, and `${...}` stays as it is written."""

import yaml

from tests.support.lambda_runtime import ROOT


class _Loader(yaml.SafeLoader):
    def intrinsic(self, name, node):
        scalar = isinstance(node, yaml.ScalarNode)
        return {name: self.construct_scalar(node) if scalar else self.construct_sequence(node, deep=True)}


_Loader.add_multi_constructor("!", _Loader.intrinsic)
TEMPLATE = yaml.load((ROOT / "serverless.yml").read_text(), _Loader)
FUNCTIONS, RESOURCES = TEMPLATE["functions"], TEMPLATE["resources"]["Resources"]
#: The functions that have a queue.
QUEUED = [name for name, function in FUNCTIONS.items() if "events" in function]


def fixed_variables(concern):
    """Those that are the same in every deployment."""
    variables = FUNCTIONS[concern].get("environment", {})
    return {name: value for name, value in variables.items() if isinstance(value, str) and "${" not in value}


def rights(role):
    """Each action with the attribute that names its resource, of those that the role has in every deployment."""
    (policy,) = RESOURCES[role]["Properties"]["Policies"]
    statements = [each for each in policy["PolicyDocument"]["Statement"] if "If" not in each]
    return {(action, each["Resource"]["GetAtt"]) for each in statements for action in each["Action"]}
