# Ebbtide on AWS Lambda. See docs/guides/lambda.md, and build the zip first: uv run scripts/build_lambda.py
# Each controller's function, queues, role and alarms are generated, in infra/lambda/functions.yml.
service: ebbtide
configValidationMode: error

# Set these here, or with --param NAME=VALUE.
params:
  default:
    # For EKS, as `aws eks describe-cluster` prints them. Otherwise each function reads a kubeconfig from a secret.
    eksCluster: ""
    eksEndpoint: ""
    eksCa: ""
    # For an API server that only a VPC can reach. Both are lists with commas.
    subnets: ""
    securityGroups: ""
    workspaceImage: ""
    # The namespace that `ebbtide install` was given.
    homeNamespace: ebbtide-system
    # direct needs the subnets to reach the nodes. proxy needs infra/kubernetes/kubelet-proxy.
    kubeletAccess: direct
    # Whether to give default requests at a public URL.
    defaultsWebhook: "true"
    # Whether to admit pods for scratch at a public URL.
    scratchWebhook: "false"
    # Whether to take pushes from GitHub and GitLab at a public URL.
    push: "false"

custom:
  # For each function that has a queue. Add any of docs/reference/settings.md.
  settings:
    EBBTIDE_WORKSPACE_IMAGE: ${param:workspaceImage}
    EBBTIDE_HOME_NAMESPACE: ${param:homeNamespace}
    EBBTIDE_KUBELET_ACCESS: ${param:kubeletAccess}
    EBBTIDE_SWEEP_INTERVAL: 1m # The same as the schedule.
    EBBTIDE_MAX_ATTEMPTS: "8" # Below maxReceiveCount, so that a dead letter has its reason.
    EBBTIDE_MAX_HOPS: "1000"
    EBBTIDE_CLEANUP_TIME: 10s
    EBBTIDE_CLEANUP_LEASE: 2m # Above the timeout, so that a live invocation is not taken over.
  schedule: rate(1 minute)
  maximumConcurrency: 5 # Each process has its own rate limit, so this bounds the load on the API server.
  visibilityTimeout: 360 # Six times the timeout, as AWS advises.
  maxReceiveCount: 10

  prefix: ${self:service}-${sls:stage}
  secrets: arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${self:custom.prefix}
  forLambda:
    Version: "2012-10-17"
    Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }]

provider:
  name: aws
  runtime: ${file(dist/lambda.json):runtime}
  architecture: ${file(dist/lambda.json):architecture}
  memorySize: 256 # 128 is enough, but gets half as much CPU.
  timeout: 60
  logRetentionInDays: 14
  versionFunctions: false
  environment: # The webhook and the workspace function must agree on these.
    EBBTIDE_DEFAULT_CPU_REQUEST: 100m
    EBBTIDE_DEFAULT_MEMORY_REQUEST: 64Mi

package:
  artifact: dist/lambda.zip

# The items are merged. To change one function, add an item such as `- stack: { memorySize: 512 }` at the end.
functions:
  - ${file(infra/lambda/functions.yml):settings}
  - ${file(infra/lambda/functions.yml):functions}
  # Without its URL, nothing invokes it. It has no way into the cluster, and can only ask `stack` to look at a branch.
  - push:
      handler: ebbtide.hosts.aws.push.handler
      role: PushRole
      url: ${strToBool(${param:push})}
      timeout: 10 # GitHub and GitLab wait no longer.
      reservedConcurrency: !If [TakesPushes, 5, !Ref AWS::NoValue]
      environment:
        EBBTIDE_QUEUE: !Ref StackQueue
        EBBTIDE_PUSH_SECRET: ${self:custom.prefix}-push

resources:
  - ${file(infra/lambda/functions.yml):resources}
  - Conditions:
      OnEks: !Not [!Equals ["${param:eksCluster}", ""]]
      InVpc: !Not [!Equals ["${param:subnets}", ""]]
      TakesPushes: !Equals ["${strToBool(${param:push})}", true]

    Resources:
      Alarms:
        Type: AWS::SNS::Topic
      PushRole:
        Type: AWS::IAM::Role
        Properties:
          AssumeRolePolicyDocument: ${self:custom.forLambda}
          Policies:
            - PolicyName: own
              PolicyDocument:
                Version: "2012-10-17"
                Statement:
                  - Effect: Allow
                    Action: [logs:CreateLogStream, logs:PutLogEvents]
                    Resource: !GetAtt PushLogGroup.Arn
                  - Effect: Allow
                    Action: [sqs:SendMessage]
                    Resource: !GetAtt StackQueue.Arn
                  - Effect: Allow
                    Action: [secretsmanager:GetSecretValue]
                    Resource: !Sub ${self:custom.secrets}-push-??????

    Outputs:
      Sink:
        Description: The forwarder's --sink
        Value: !Sub https://sqs.${AWS::Region}.${AWS::URLSuffix}/${AWS::AccountId}/${self:custom.prefix}-{concern}
      ForwarderPolicy:
        Description: The policy for the forwarder's role
        Value: !Ref ForwarderPolicy
      Alarms:
        Description: The topic to subscribe to
        Value: !Ref Alarms
