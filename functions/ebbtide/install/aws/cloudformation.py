"""The pieces that Lambda functions of both sorts have. An `id_` begins the logical ids of one function's resources."""

from ebbtide.install.common import group_of
from ebbtide.kube.objects import Obj

NO_VALUE = {"Ref": "AWS::NoValue"}


def logical_id(function: str) -> str:
    """As osls forms it."""
    return function[0].upper() + function[1:]


def prefixed(name: str) -> str:
    return "${self:custom.prefix}-" + name


def arn(resource: str) -> Obj:
    return {"Fn::GetAtt": [resource, "Arn"]}


def allow(resource: object, *actions: str) -> Obj:
    return {"Effect": "Allow", "Action": list(actions), "Resource": resource}


def policy(*statements: Obj) -> Obj:
    return {"Version": "2012-10-17", "Statement": list(statements)}


def role(id_: str, *statements: Obj, account: str | None) -> Obj:
    """It may write the function's log. With an account in the cluster, it may also join the VPC and sign in."""
    own = [allow(arn(f"{id_}LogGroup"), "logs:CreateLogStream", "logs:PutLogEvents"), *statements]
    properties: Obj = {"AssumeRolePolicyDocument": "${self:custom.forLambda}"}
    if account:
        secret = {"Fn::Sub": "${self:custom.secrets}" + f"-{account}-??????"}
        own.append({"Fn::If": ["OnEks", NO_VALUE, allow(secret, "secretsmanager:GetSecretValue")]})
        network = {"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"}
        properties["ManagedPolicyArns"] = {"Fn::If": ["InVpc", [network], NO_VALUE]}
    properties["Policies"] = [{"PolicyName": "own", "PolicyDocument": policy(*own)}]
    return {"Type": "AWS::IAM::Role", "Properties": properties}


def sign_in_variables(account: str) -> Obj:
    return {
        "EBBTIDE_EKS_CLUSTER": "${param:eksCluster}",
        "EBBTIDE_EKS_ENDPOINT": "${param:eksEndpoint}",
        "EBBTIDE_EKS_CA": "${param:eksCa}",
        "EBBTIDE_KUBECONFIG_SECRET": {"Fn::If": ["OnEks", "", prefixed(account)]},
    }


def access_entry(id_: str, account: str, condition: str) -> Obj:
    properties = {
        "ClusterName": "${param:eksCluster}",
        "PrincipalArn": arn(f"{id_}Role"),
        "KubernetesGroups": [group_of(account)],
    }
    return {"Type": "AWS::EKS::AccessEntry", "Condition": condition, "Properties": properties}


def in_vpc(id_: str) -> Obj:
    """An extension of the function that osls makes."""
    network = {
        "SubnetIds": {"Fn::Split": [",", "${param:subnets}"]},
        "SecurityGroupIds": {"Fn::Split": [",", "${param:securityGroups}"]},
    }
    return {f"{id_}LambdaFunction": {"Properties": {"VpcConfig": {"Fn::If": ["InVpc", network, NO_VALUE]}}}}


def errors_alarm(id_: str) -> Obj:
    description = "Invocations have failed or timed out for ten minutes. The function's log says why."
    return function_alarm(id_, "Errors", description)


def function_alarm(id_: str, metric: str, description: str) -> Obj:
    about = {"Name": "FunctionName", "Value": {"Ref": f"{id_}LambdaFunction"}}
    return _alarm(description, about, Namespace="AWS/Lambda", MetricName=metric, Statistic="Sum", EvaluationPeriods=2)


def queue_alarm(queue: str, metric: str, description: str, threshold: int = 0) -> Obj:
    about = {"Name": "QueueName", "Value": {"Fn::GetAtt": [queue, "QueueName"]}}
    return _alarm(description, about, Namespace="AWS/SQS", MetricName=metric, Statistic="Maximum", Threshold=threshold)


def _alarm(description: str, dimension: Obj, **properties: object) -> Obj:
    usual = {
        "AlarmDescription": description,
        "Dimensions": [dimension],
        "Period": 300,
        "EvaluationPeriods": 1,
        "ComparisonOperator": "GreaterThanThreshold",
        "Threshold": 0,
        "TreatMissingData": "notBreaching",
        "AlarmActions": [{"Ref": "Alarms"}],
    }
    return {"Type": "AWS::CloudWatch::Alarm", "Properties": usual | properties}
