# Ebbtide on AWS Lambda. See docs/lambda.md, and build the zip first: uv run scripts/build_lambda.py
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
  prefix: ${self:service}-${sls:stage}
  secrets: arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${self:custom.prefix}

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

functions:
  stack:
    handler: ebbtide.hosts.aws.stack.handler
    role: StackRole
    <<: &queued
      recursiveLoop: Allow # Lambda would cut a chain of markers after about 16. EBBTIDE_MAX_HOPS is our own bound.
      # The next tick replaces a failed one. Lambda would try each three times, and hoard them for six hours.
      maximumRetryAttempts: 0
      maximumEventAge: 60
    environment:
      <<: &settings
        <<: &eks
          EBBTIDE_EKS_CLUSTER: ${param:eksCluster}
          EBBTIDE_EKS_ENDPOINT: ${param:eksEndpoint}
          EBBTIDE_EKS_CA: ${param:eksCa}
        EBBTIDE_WORKSPACE_IMAGE: ${param:workspaceImage}
        EBBTIDE_HOME_NAMESPACE: ${param:homeNamespace}
        EBBTIDE_KUBELET_ACCESS: ${param:kubeletAccess}
        EBBTIDE_SWEEP_INTERVAL: 1m # The same as the schedule.
        EBBTIDE_MAX_ATTEMPTS: "8" # Below maxReceiveCount, so that a dead letter has its reason.
        EBBTIDE_MAX_HOPS: "1000"
        EBBTIDE_CLEANUP_TIME: 10s
        EBBTIDE_CLEANUP_LEASE: 2m # Above the timeout, so that a live invocation is not taken over.
      EBBTIDE_QUEUE: !Ref StackQueue
      EBBTIDE_KUBECONFIG_SECRET: !If [OnEks, "", "${self:custom.prefix}-stack"]
    events:
      - &tick { schedule: rate(1 minute) }
      - sqs:
          <<: &batches
            batchSize: 10
            functionResponseType: ReportBatchItemFailures
            maximumConcurrency: 5 # Each process has its own rate limit, so this bounds the load on the API server.
          arn: !GetAtt StackQueue.Arn

  workspace:
    handler: ebbtide.hosts.aws.workspace.handler
    role: WorkspaceRole
    <<: *queued
    environment:
      <<: *settings
      EBBTIDE_QUEUE: !Ref WorkspaceQueue
      EBBTIDE_KUBECONFIG_SECRET: !If [OnEks, "", "${self:custom.prefix}-workspace"]
    events:
      - *tick
      - sqs: { <<: *batches, arn: !GetAtt WorkspaceQueue.Arn }

  cleanup:
    handler: ebbtide.hosts.aws.cleanup.handler
    role: CleanupRole
    <<: *queued
    environment:
      <<: *settings
      EBBTIDE_QUEUE: !Ref CleanupQueue
      EBBTIDE_KUBECONFIG_SECRET: !If [OnEks, "", "${self:custom.prefix}-cleanup"]
    events:
      - *tick
      - sqs: { <<: *batches, arn: !GetAtt CleanupQueue.Arn }

  sizing:
    handler: ebbtide.hosts.aws.sizing.handler
    role: SizingRole
    <<: *queued
    environment:
      <<: *settings
      EBBTIDE_QUEUE: !Ref SizingQueue
      EBBTIDE_KUBECONFIG_SECRET: !If [OnEks, "", "${self:custom.prefix}-sizing"]
    events:
      - *tick
      - sqs: { <<: *batches, arn: !GetAtt SizingQueue.Arn }

  scratch:
    handler: ebbtide.hosts.aws.scratch.handler
    role: ScratchRole
    <<: *queued
    environment:
      <<: *settings
      EBBTIDE_QUEUE: !Ref ScratchQueue
      EBBTIDE_KUBECONFIG_SECRET: !If [OnEks, "", "${self:custom.prefix}-scratch"]
    events:
      - *tick
      - sqs: { <<: *batches, arn: !GetAtt ScratchQueue.Arn }

  # The API server cannot sign a request for IAM, so this URL is public. The function holds nothing, and is capped.
  defaults:
    handler: ebbtide.hosts.aws.defaults.handler
    role: DefaultsRole
    url: ${strToBool(${param:defaultsWebhook})}
    timeout: 5
    # Only with a URL, as an account must keep 100 unreserved, and a new one may have fewer in all.
    reservedConcurrency: !If [GivesDefaults, 5, !Ref AWS::NoValue]

  # Admission for scratch. It may list the nodes, so it has no URL and no way into the cluster unless you ask for it.
  webhook:
    handler: ebbtide.hosts.aws.scratch.admit
    role: WebhookRole
    url: ${strToBool(${param:scratchWebhook})}
    timeout: 5
    reservedConcurrency: !If [Admits, 5, !Ref AWS::NoValue]
    environment:
      <<: *eks
      EBBTIDE_KUBECONFIG_SECRET: !If [OnEks, "", "${self:custom.prefix}-webhook"]

  # Without its URL, nothing invokes it. It has no way into the cluster, and can only ask `stack` to look at a branch.
  push:
    handler: ebbtide.hosts.aws.push.handler
    role: PushRole
    url: ${strToBool(${param:push})}
    timeout: 10 # GitHub and GitLab wait no longer.
    reservedConcurrency: !If [TakesPushes, 5, !Ref AWS::NoValue]
    environment:
      EBBTIDE_QUEUE: !Ref StackQueue
      EBBTIDE_PUSH_SECRET: ${self:custom.prefix}-push

resources:
  Conditions:
    OnEks: !Not [!Equals ["${param:eksCluster}", ""]]
    InVpc: !Not [!Equals ["${param:subnets}", ""]]
    GivesDefaults: !Equals ["${strToBool(${param:defaultsWebhook})}", true]
    TakesPushes: !Equals ["${strToBool(${param:push})}", true]
    Admits: !Equals ["${strToBool(${param:scratchWebhook})}", true]
    AdmitsOnEks: !And [!Condition Admits, !Condition OnEks]

  extensions:
    StackLambdaFunction: &in-vpc
      Properties:
        VpcConfig: !If
          - InVpc
          - SubnetIds: !Split [",", "${param:subnets}"]
            SecurityGroupIds: !Split [",", "${param:securityGroups}"]
          - !Ref AWS::NoValue
    WorkspaceLambdaFunction: *in-vpc
    CleanupLambdaFunction: *in-vpc
    SizingLambdaFunction: *in-vpc
    ScratchLambdaFunction: *in-vpc
    WebhookLambdaFunction: *in-vpc

  Resources:
    Alarms:
      Type: AWS::SNS::Topic

    ForwarderPolicy:
      Type: AWS::IAM::ManagedPolicy
      Properties:
        PolicyDocument:
          Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [sqs:SendMessage, sqs:GetQueueAttributes]
              Resource:
                - !GetAtt StackQueue.Arn
                - !GetAtt WorkspaceQueue.Arn
                - !GetAtt CleanupQueue.Arn
                - !GetAtt SizingQueue.Arn
                - !GetAtt ScratchQueue.Arn

    # stack. The other functions share what is marked with & here.
    StackQueue:
      Type: AWS::SQS::Queue
      Properties:
        QueueName: ${self:custom.prefix}-stack
        VisibilityTimeout: &visibility 360 # Six times the timeout, as AWS advises.
        RedrivePolicy: { deadLetterTargetArn: !GetAtt StackDeadLetters.Arn, maxReceiveCount: &receives 10 }
    StackDeadLetters:
      Type: AWS::SQS::Queue
      Properties: { QueueName: "${self:custom.prefix}-stack-dead", MessageRetentionPeriod: &two-weeks 1209600 }
    StackRole:
      Type: AWS::IAM::Role
      Properties:
        AssumeRolePolicyDocument: &for-lambda
          Version: "2012-10-17"
          Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }]
        ManagedPolicyArns: &network !If
          - InVpc
          - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"]
          - !Ref AWS::NoValue
        Policies:
          - PolicyName: own
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - <<: &log { Effect: Allow, Action: [logs:CreateLogStream, logs:PutLogEvents] }
                  Resource: !GetAtt StackLogGroup.Arn
                - <<: &work
                    Effect: Allow
                    Action:
                      - sqs:SendMessage
                      - sqs:ChangeMessageVisibility
                      - sqs:GetQueueAttributes
                      - sqs:ReceiveMessage # This and the next are for Lambda's poller.
                      - sqs:DeleteMessage
                  Resource: !GetAtt StackQueue.Arn
                - <<: &bury { Effect: Allow, Action: [sqs:SendMessage] }
                  Resource: !GetAtt StackDeadLetters.Arn
                - !If
                  - OnEks
                  - !Ref AWS::NoValue
                  - <<: &sign-in { Effect: Allow, Action: [secretsmanager:GetSecretValue] }
                    Resource: !Sub ${self:custom.secrets}-stack-??????
    StackAccess:
      Type: AWS::EKS::AccessEntry
      Condition: OnEks
      Properties:
        ClusterName: &cluster ${param:eksCluster}
        PrincipalArn: !GetAtt StackRole.Arn
        KubernetesGroups: [ebbtide:stack]
    StackErrorsAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties:
        <<: &errors
          <<: &alarm
            Period: 300
            EvaluationPeriods: 1
            ComparisonOperator: GreaterThanThreshold
            Threshold: 0
            TreatMissingData: notBreaching
            AlarmActions: [!Ref Alarms]
          AlarmDescription: Invocations have failed or timed out for ten minutes. The function's log says why.
          Namespace: AWS/Lambda
          MetricName: Errors
          Statistic: Sum
          EvaluationPeriods: 2
        Dimensions: [{ Name: FunctionName, Value: !Ref StackLambdaFunction }]
    StackBacklogAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties:
        <<: &backlog
          <<: *alarm
          AlarmDescription: A message has waited for far longer than the longest delay, which is 15 minutes.
          Namespace: AWS/SQS
          MetricName: ApproximateAgeOfOldestMessage
          Statistic: Maximum
          Threshold: 1800
        Dimensions: [{ Name: QueueName, Value: !GetAtt StackQueue.QueueName }]
    StackDeadLettersAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties:
        <<: &dead-letters
          <<: *alarm
          AlarmDescription: There are dead letters. `ebbtide queue list` shows why.
          Namespace: AWS/SQS
          MetricName: ApproximateNumberOfMessagesVisible
          Statistic: Maximum
        Dimensions: [{ Name: QueueName, Value: !GetAtt StackDeadLetters.QueueName }]

    # workspace
    WorkspaceQueue:
      Type: AWS::SQS::Queue
      Properties:
        QueueName: ${self:custom.prefix}-workspace
        VisibilityTimeout: *visibility
        RedrivePolicy: { deadLetterTargetArn: !GetAtt WorkspaceDeadLetters.Arn, maxReceiveCount: *receives }
    WorkspaceDeadLetters:
      Type: AWS::SQS::Queue
      Properties: { QueueName: "${self:custom.prefix}-workspace-dead", MessageRetentionPeriod: *two-weeks }
    WorkspaceRole:
      Type: AWS::IAM::Role
      Properties:
        AssumeRolePolicyDocument: *for-lambda
        ManagedPolicyArns: *network
        Policies:
          - PolicyName: own
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - { <<: *log, Resource: !GetAtt WorkspaceLogGroup.Arn }
                - { <<: *work, Resource: !GetAtt WorkspaceQueue.Arn }
                - { <<: *bury, Resource: !GetAtt WorkspaceDeadLetters.Arn }
                - !If [OnEks, !Ref AWS::NoValue, { <<: *sign-in, Resource: !Sub "${self:custom.secrets}-workspace-??????" }]
    WorkspaceAccess:
      Type: AWS::EKS::AccessEntry
      Condition: OnEks
      Properties: { ClusterName: *cluster, PrincipalArn: !GetAtt WorkspaceRole.Arn, KubernetesGroups: [ebbtide:workspace] }
    WorkspaceErrorsAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *errors, Dimensions: [{ Name: FunctionName, Value: !Ref WorkspaceLambdaFunction }] }
    WorkspaceBacklogAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *backlog, Dimensions: [{ Name: QueueName, Value: !GetAtt WorkspaceQueue.QueueName }] }
    WorkspaceDeadLettersAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *dead-letters, Dimensions: [{ Name: QueueName, Value: !GetAtt WorkspaceDeadLetters.QueueName }] }

    # cleanup
    CleanupQueue:
      Type: AWS::SQS::Queue
      Properties:
        QueueName: ${self:custom.prefix}-cleanup
        VisibilityTimeout: *visibility
        RedrivePolicy: { deadLetterTargetArn: !GetAtt CleanupDeadLetters.Arn, maxReceiveCount: *receives }
    CleanupDeadLetters:
      Type: AWS::SQS::Queue
      Properties: { QueueName: "${self:custom.prefix}-cleanup-dead", MessageRetentionPeriod: *two-weeks }
    CleanupRole:
      Type: AWS::IAM::Role
      Properties:
        AssumeRolePolicyDocument: *for-lambda
        ManagedPolicyArns: *network
        Policies:
          - PolicyName: own
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - { <<: *log, Resource: !GetAtt CleanupLogGroup.Arn }
                - { <<: *work, Resource: !GetAtt CleanupQueue.Arn }
                - { <<: *bury, Resource: !GetAtt CleanupDeadLetters.Arn }
                - !If [OnEks, !Ref AWS::NoValue, { <<: *sign-in, Resource: !Sub "${self:custom.secrets}-cleanup-??????" }]
    CleanupAccess:
      Type: AWS::EKS::AccessEntry
      Condition: OnEks
      Properties: { ClusterName: *cluster, PrincipalArn: !GetAtt CleanupRole.Arn, KubernetesGroups: [ebbtide:cleanup] }
    CleanupErrorsAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *errors, Dimensions: [{ Name: FunctionName, Value: !Ref CleanupLambdaFunction }] }
    CleanupBacklogAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *backlog, Dimensions: [{ Name: QueueName, Value: !GetAtt CleanupQueue.QueueName }] }
    CleanupDeadLettersAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *dead-letters, Dimensions: [{ Name: QueueName, Value: !GetAtt CleanupDeadLetters.QueueName }] }

    # sizing
    SizingQueue:
      Type: AWS::SQS::Queue
      Properties:
        QueueName: ${self:custom.prefix}-sizing
        VisibilityTimeout: *visibility
        RedrivePolicy: { deadLetterTargetArn: !GetAtt SizingDeadLetters.Arn, maxReceiveCount: *receives }
    SizingDeadLetters:
      Type: AWS::SQS::Queue
      Properties: { QueueName: "${self:custom.prefix}-sizing-dead", MessageRetentionPeriod: *two-weeks }
    SizingRole:
      Type: AWS::IAM::Role
      Properties:
        AssumeRolePolicyDocument: *for-lambda
        ManagedPolicyArns: *network
        Policies:
          - PolicyName: own
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - { <<: *log, Resource: !GetAtt SizingLogGroup.Arn }
                - { <<: *work, Resource: !GetAtt SizingQueue.Arn }
                - { <<: *bury, Resource: !GetAtt SizingDeadLetters.Arn }
                - !If [OnEks, !Ref AWS::NoValue, { <<: *sign-in, Resource: !Sub "${self:custom.secrets}-sizing-??????" }]
    SizingAccess:
      Type: AWS::EKS::AccessEntry
      Condition: OnEks
      Properties: { ClusterName: *cluster, PrincipalArn: !GetAtt SizingRole.Arn, KubernetesGroups: [ebbtide:sizing] }
    SizingErrorsAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *errors, Dimensions: [{ Name: FunctionName, Value: !Ref SizingLambdaFunction }] }
    SizingBacklogAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *backlog, Dimensions: [{ Name: QueueName, Value: !GetAtt SizingQueue.QueueName }] }
    SizingDeadLettersAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *dead-letters, Dimensions: [{ Name: QueueName, Value: !GetAtt SizingDeadLetters.QueueName }] }

    # scratch
    ScratchQueue:
      Type: AWS::SQS::Queue
      Properties:
        QueueName: ${self:custom.prefix}-scratch
        VisibilityTimeout: *visibility
        RedrivePolicy: { deadLetterTargetArn: !GetAtt ScratchDeadLetters.Arn, maxReceiveCount: *receives }
    ScratchDeadLetters:
      Type: AWS::SQS::Queue
      Properties: { QueueName: "${self:custom.prefix}-scratch-dead", MessageRetentionPeriod: *two-weeks }
    ScratchRole:
      Type: AWS::IAM::Role
      Properties:
        AssumeRolePolicyDocument: *for-lambda
        ManagedPolicyArns: *network
        Policies:
          - PolicyName: own
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - { <<: *log, Resource: !GetAtt ScratchLogGroup.Arn }
                - { <<: *work, Resource: !GetAtt ScratchQueue.Arn }
                - { <<: *bury, Resource: !GetAtt ScratchDeadLetters.Arn }
                - !If [OnEks, !Ref AWS::NoValue, { <<: *sign-in, Resource: !Sub "${self:custom.secrets}-scratch-??????" }]
    ScratchAccess:
      Type: AWS::EKS::AccessEntry
      Condition: OnEks
      Properties: { ClusterName: *cluster, PrincipalArn: !GetAtt ScratchRole.Arn, KubernetesGroups: [ebbtide:scratch] }
    ScratchErrorsAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *errors, Dimensions: [{ Name: FunctionName, Value: !Ref ScratchLambdaFunction }] }
    ScratchBacklogAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *backlog, Dimensions: [{ Name: QueueName, Value: !GetAtt ScratchQueue.QueueName }] }
    ScratchDeadLettersAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *dead-letters, Dimensions: [{ Name: QueueName, Value: !GetAtt ScratchDeadLetters.QueueName }] }

    # defaults
    DefaultsRole:
      Type: AWS::IAM::Role
      Properties:
        AssumeRolePolicyDocument: *for-lambda
        Policies:
          - PolicyName: own
            PolicyDocument:
              Version: "2012-10-17"
              Statement: [{ <<: *log, Resource: !GetAtt DefaultsLogGroup.Arn }]
    DefaultsErrorsAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties: { <<: *errors, Dimensions: [{ Name: FunctionName, Value: !Ref DefaultsLambdaFunction }] }
    DefaultsThrottlesAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties:
        <<: *errors
        AlarmDescription: The function URL is at its cap, so objects are admitted without defaults.
        MetricName: Throttles
        Dimensions: [{ Name: FunctionName, Value: !Ref DefaultsLambdaFunction }]

    # webhook
    WebhookRole:
      Type: AWS::IAM::Role
      Properties:
        AssumeRolePolicyDocument: *for-lambda
        ManagedPolicyArns: *network
        Policies:
          - PolicyName: own
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - { <<: *log, Resource: !GetAtt WebhookLogGroup.Arn }
                - !If [OnEks, !Ref AWS::NoValue, { <<: *sign-in, Resource: !Sub "${self:custom.secrets}-webhook-??????" }]
    WebhookAccess:
      Type: AWS::EKS::AccessEntry
      Condition: AdmitsOnEks
      Properties: { ClusterName: *cluster, PrincipalArn: !GetAtt WebhookRole.Arn, KubernetesGroups: [ebbtide:webhook] }
    WebhookErrorsAlarm:
      Type: AWS::CloudWatch::Alarm
      Condition: Admits
      Properties: { <<: *errors, Dimensions: [{ Name: FunctionName, Value: !Ref WebhookLambdaFunction }] }
    WebhookThrottlesAlarm:
      Type: AWS::CloudWatch::Alarm
      Condition: Admits
      Properties:
        <<: *errors
        AlarmDescription: The function URL is at its cap, so pods are admitted without a request for their disk.
        MetricName: Throttles
        Dimensions: [{ Name: FunctionName, Value: !Ref WebhookLambdaFunction }]

    # push
    PushRole:
      Type: AWS::IAM::Role
      Properties:
        AssumeRolePolicyDocument: *for-lambda
        Policies:
          - PolicyName: own
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - { <<: *log, Resource: !GetAtt PushLogGroup.Arn }
                - { Effect: Allow, Action: [sqs:SendMessage], Resource: !GetAtt StackQueue.Arn }
                - { <<: *sign-in, Resource: !Sub "${self:custom.secrets}-push-??????" }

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
