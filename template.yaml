AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: QED Surveyor, a polite crawler of documentation sites whose corpus anyone can verify

Parameters:
  Architecture:
    Type: String
    AllowedValues: [arm64, x86_64]
    Default: arm64
    Description: The functions' processor. One build serves both.
  Paused:
    Type: String
    AllowedValues: ["false", "true", all]
    Default: "false"
    Description: true stops the reading, and what was read or withdrawn is still published. all stops that too.
  AlarmEmail:
    Type: String
    Default: ""
    Description: Where alarms are mailed. Without it they only show in CloudWatch.
  MonthlyBudget:
    Type: Number
    MinValue: 0
    Default: 0
    Description: US dollars. AlarmEmail is mailed when the whole account's bill for the month passes it. 0 means no budget.
  MaximumConcurrency:
    Type: Number
    MinValue: 2
    MaxValue: 1000
    Default: 3
    Description: Most fetchers at once. A new account may allow only five functions, and the other two need one each.
  PublicUrl:
    Type: String
    Default: ""
    AllowedPattern: ^(https://[A-Za-z0-9.-]{1,90}(:[0-9]{1,5})?(/[A-Za-z0-9._~-]{1,30}){0,2})?$
    ConstraintDescription: must be like https://survey.example.org, with no final slash
    Description: The address of a domain of your own that serves the bucket. Without it the bucket's own address is used.
  RestoredTable:
    Type: String
    Default: ""
    AllowedPattern: ^([A-Za-z0-9_.-]{3,255})?$
    Description: A table restored from a backup, to use in place of the stack's own. See docs/recovery.md.
  LogRetentionDays:
    Type: Number
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 180, 365]
    Default: 14
  Sizes:
    Type: String
    AllowedValues: [FromSettings, Local]
    Default: FromSettings
    Description: Leave it. samconfig.toml gives Local to `sam local invoke`, which cannot read an included file.
  EmulatorUrl:
    Type: String
    Default: ""
    AllowedPattern: ^(https?://[^/]+)?$
    Description: Only on an emulator, its address with no final slash. Leave it empty on AWS.

Rules:
  BudgetIsMailed:
    RuleCondition: !Not [!Equals [!Ref MonthlyBudget, "0"]]
    Assertions:
      - Assert: !Not [!Equals [!Ref AlarmEmail, ""]]
        AssertDescription: MonthlyBudget needs an AlarmEmail to be mailed to.

# `sam build` works these out from surveyor.toml, by the rules in shared/surveyor/aws/sizing.py.
Mappings:
  Sizes:
    Local: {PlannerMegabytes: 1769, PublisherMegabytes: 1769, FetcherMegabytes: 3008, FetcherSeconds: 900, VisibilitySeconds: 5400}
    Fn::Transform: {Name: AWS::Include, Parameters: {Location: .aws-sam/run-sam-build-first/sizes.json}}

Conditions:
  IsPaused: !Not [!Equals [!Ref Paused, "false"]]
  IsAllPaused: !Equals [!Ref Paused, all]
  MailsAlarms: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasBudget: !Not [!Equals [!Ref MonthlyBudget, "0"]]
  HasOwnDomain: !Not [!Equals [!Ref PublicUrl, ""]]
  UsesRestoredTable: !Not [!Equals [!Ref RestoredTable, ""]]
  OnEmulator: !Not [!Equals [!Ref EmulatorUrl, ""]]

Globals:
  Function:
    Runtime: python3.13
    Handler: app.handler
    Architectures: [!Ref Architecture]
    Layers: [!Ref Layer]
    Environment:
      # Every function has them all, so that one file serves `sam local invoke --env-vars`. The roles set who may do what.
      Variables:
        STACK_NAME: !Ref AWS::StackName
        TABLE_NAME: !If [UsesRestoredTable, !Ref RestoredTable, !Ref Table]
        BUCKET_NAME: !Ref Bucket
        QUEUE_URL: !Ref Queue
        DEAD_LETTER_QUEUE_URL: !Ref DeadLetters
        KEY_PARAMETER: !Sub /surveyor/${Bucket}/ledger-key
        PUBLIC_URL: !If
          - HasOwnDomain
          - !Ref PublicUrl
          - !If [OnEmulator, !Sub "${EmulatorUrl}/${Bucket}", !Sub "https://${Bucket.RegionalDomainName}"]
        EMULATOR_URL: !Ref EmulatorUrl

Resources:
  # Storage

  Table:
    Type: AWS::DynamoDB::Table
    DependsOn: BucketPolicy # the likeliest part of a first deployment to fail, which then leaves no table behind
    DeletionPolicy: Retain # even then: a rollback could not delete a protected table, and would get stuck
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      DeletionProtectionEnabled: true
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      AttributeDefinitions: # shared/surveyor/store/dynamodb.py explains the letters
        - {AttributeName: p, AttributeType: S}
        - {AttributeName: s, AttributeType: S}
        - {AttributeName: l, AttributeType: S}
        - {AttributeName: r, AttributeType: S}
      KeySchema:
        - {AttributeName: p, KeyType: HASH}
        - {AttributeName: s, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: line
          KeySchema:
            - {AttributeName: l, KeyType: HASH}
            - {AttributeName: r, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}

  # Not versioned, since a withdrawn text has to be gone.
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption: # under KMS strangers could not read it, and an ETag would not be the MD5 that `swap` relies on
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        IgnorePublicAcls: true
        BlockPublicPolicy: false
        RestrictPublicBuckets: false

  # The policy is deleted with the stack, so that texts stop being public once nothing can withdraw them.
  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: AnyoneReads
            Effect: Allow
            Principal: "*"
            Action: s3:GetObject
            Resource: !Sub ${Bucket.Arn}/*
          - Sid: NobodyDeletesTheLedger
            Effect: Deny
            Principal: "*"
            Action: s3:DeleteObject
            Resource: [!Sub "${Bucket.Arn}/ledger/checkpoint", !Sub "${Bucket.Arn}/ledger/key"]
          - !If
            - OnEmulator # which speaks only plain HTTP
            - !Ref AWS::NoValue
            - Sid: HttpsOnly
              Effect: Deny
              Principal: "*"
              Action: "s3:*"
              Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
              Condition: {Bool: {"aws:SecureTransport": "false"}}

  # Schedules and queues

  Schedule:
    Type: AWS::Events::Rule
    Properties:
      Description: The tick
      ScheduleExpression: rate(3 minutes) # the build checks it against tick_seconds
      State: !If [IsPaused, DISABLED, ENABLED]
      Targets: [{Id: planner, Arn: !GetAtt PlannerFunction.Arn}]

  # A rule of its own, so that a pause cannot leave the last tick's withdrawals undone.
  Publishing:
    Type: AWS::Events::Rule
    Properties:
      Description: Publishes each tick's visits
      ScheduleExpression: rate(3 minutes)
      State: !If [IsAllPaused, DISABLED, ENABLED]
      Targets: [{Id: publisher, Arn: !GetAtt PublisherFunction.Arn}]

  PlannerPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref PlannerFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Schedule.Arn

  PublisherPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref PublisherFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Publishing.Arn

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: !FindInMap [Sizes, !Ref Sizes, VisibilitySeconds]
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetters.Arn
        # The fetcher moves failing jobs itself, since they would expire first. This is for when it cannot.
        maxReceiveCount: 20 # five more than the fetcher's MAX_DEFERRALS, so that only failures end here

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600

  # The code

  Layer:
    Type: AWS::Serverless::LayerVersion
    Properties:
      LayerName: !Sub ${AWS::StackName}-code # or every SAM stack in the region would share the name Layer
      Description: The surveyor package and its pinned libraries, with machine code for both architectures
      # No such folder exists, so a deployment that was never built stops here rather than at the first tick.
      ContentUri: layers/run-sam-build-first
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64, x86_64]
      RetentionPolicy: Delete
    Metadata:
      BuildMethod: makefile
      BuildArchitecture: arm64 # SAM wants one named; the layer is the same for either
      ContextPath: layers
      ProjectRootDirectory: layers

  PlannerFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: functions}
    Properties:
      Description: Proposes each tick's pages
      CodeUri: functions/planner
      MemorySize: !FindInMap [Sizes, !Ref Sizes, PlannerMegabytes]
      Timeout: 170
      Role: !GetAtt PlannerRole.Arn
      LoggingConfig: {LogGroup: !Ref PlannerLogs}
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 120} # the next tick is the retry

  FetcherFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: functions}
    Properties:
      Description: Makes one request under the host's lease, and records it
      CodeUri: functions/fetcher
      MemorySize: !FindInMap [Sizes, !Ref Sizes, FetcherMegabytes]
      Timeout: !FindInMap [Sizes, !Ref Sizes, FetcherSeconds]
      Role: !GetAtt FetcherRole.Arn
      LoggingConfig: {LogGroup: !Ref FetcherLogs}
      Events:
        Jobs:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            BatchSize: 1 # so that no host waits for another's slow answer
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: # ministack passes a parameter on as a string, which stops its own poller
              MaximumConcurrency: !If [OnEmulator, 3, !Ref MaximumConcurrency]

  PublisherFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: functions}
    Properties:
      Description: Signs visits into the ledger, deletes withdrawn texts and updates the site
      CodeUri: functions/publisher
      MemorySize: !FindInMap [Sizes, !Ref Sizes, PublisherMegabytes]
      Timeout: 120
      Role: !GetAtt PublisherRole.Arn
      LoggingConfig: {LogGroup: !Ref PublisherLogs}
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 120}

  # Permissions. DynamoDB authorises a transaction by the actions that it is made of.

  PlannerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: plan
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:ConditionCheckItem
                Resource: !If
                  - UsesRestoredTable
                  - - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}
                    - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}/index/line
                  - [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/line"]
              - Effect: Allow
                Action: sqs:SendMessage* # on AWS that is one action, but ministack has another for a batch
                Resource: !GetAtt Queue.Arn
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt PlannerLogs.Arn

  FetcherRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: fetch
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:ConditionCheckItem
                Resource: !If
                  - UsesRestoredTable
                  - - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}
                    - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}/index/line
                  - [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/line"]
              - Effect: Allow
                Action: ["s3:GetObject", "s3:PutObject"]
                Resource: [!Sub "${Bucket.Arn}/text/*", !Sub "${Bucket.Arn}/meta/*"]
              - Effect: Allow
                Action: s3:ListBucket # without it S3 answers 403 for a missing key, not 404
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt DeadLetters.Arn
              - Effect: Allow
                Action:
                  - sqs:ReceiveMessage
                  - sqs:DeleteMessage
                  - sqs:ChangeMessageVisibility
                  - sqs:GetQueueAttributes
                Resource: !GetAtt Queue.Arn
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt FetcherLogs.Arn

  PublisherRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: publish
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:ConditionCheckItem
                  - dynamodb:BatchWriteItem
                Resource: !If
                  - UsesRestoredTable
                  - - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}
                    - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}/index/line
                  - [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/line"]
              - Effect: Allow
                Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject"]
                Resource: !Sub ${Bucket.Arn}/*
              - Effect: Deny
                Action: s3:PutObject
                Resource: [!Sub "${Bucket.Arn}/text/*", !Sub "${Bucket.Arn}/meta/*"]
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              # The key is named after the bucket, so that it belongs to one log whatever stacks come and go.
              - Effect: Allow
                Action: ["ssm:GetParameter", "ssm:PutParameter"]
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/surveyor/${Bucket}/ledger-key
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt PublisherLogs.Arn

  # Logs and alarms

  PlannerLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  FetcherLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  PublisherLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  AlarmTopic:
    Type: AWS::SNS::Topic
    Condition: MailsAlarms
    Properties:
      Subscription: [{Protocol: email, Endpoint: !Ref AlarmEmail}]

  # Lambda reports 0 errors for each run that succeeds, so silence means that no tick runs.
  PlannerAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: No tick runs, or every tick fails. The planner's log says why
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref PlannerFunction}]
      Statistic: Minimum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: !If [IsPaused, notBreaching, breaching]
      AlarmActions: !If [MailsAlarms, [!Ref AlarmTopic], []]

  # A custom metric is billed by the hour in which it has data, so the planner reports this one only while stalled.
  StalledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: No request is made, no page is read, or nothing reaches the ledger. The planner's log says which
      Namespace: Surveyor
      MetricName: Stalled
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [MailsAlarms, [!Ref AlarmTopic], []]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A job failed and could not be tried again. The fetcher's log says why
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [MailsAlarms, [!Ref AlarmTopic], []]

  # This also sees fetchers that Lambda kills for their time or memory, and failures that a retry hides.
  FetcherAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Fetchers keep failing. Their log says why
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref FetcherFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [MailsAlarms, [!Ref AlarmTopic], []]

  # Lambda does not count a throttled invocation among its Errors.
  ThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda keeps throttling fetchers. Lower MaximumConcurrency, or raise the account's concurrency quota
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{Name: FunctionName, Value: !Ref FetcherFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      DatapointsToAlarm: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [MailsAlarms, [!Ref AlarmTopic], []]

  # A publisher can empty the outbox and still fail to update the site.
  PublisherAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The publisher keeps failing. Its log says why
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref PublisherFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [MailsAlarms, [!Ref AlarmTopic], []]

  # It covers the whole account: a filter by stack needs a cost allocation tag, which has to be activated by hand.
  Budget:
    Type: AWS::Budgets::Budget
    Condition: HasBudget
    Properties:
      Budget:
        BudgetType: COST
        TimeUnit: MONTHLY
        BudgetLimit: {Amount: !Ref MonthlyBudget, Unit: USD}
      NotificationsWithSubscribers:
        - Notification: {NotificationType: ACTUAL, ComparisonOperator: GREATER_THAN, Threshold: 100}
          Subscribers: [{SubscriptionType: EMAIL, Address: !Ref AlarmEmail}]
        - Notification: {NotificationType: FORECASTED, ComparisonOperator: GREATER_THAN, Threshold: 100}
          Subscribers: [{SubscriptionType: EMAIL, Address: !Ref AlarmEmail}]

Outputs:
  SiteUrl:
    Description: The live plate
    Value: !If
      - HasOwnDomain
      - !Sub ${PublicUrl}/index.html
      - !If
        - OnEmulator
        - !Sub ${EmulatorUrl}/${Bucket}/index.html
        - !Sub https://${Bucket.RegionalDomainName}/index.html
  PublicUrl:
    Description: The SOURCE for verify, audit and mirror
    Value: !If
      - HasOwnDomain
      - !Ref PublicUrl
      - !If [OnEmulator, !Sub "${EmulatorUrl}/${Bucket}", !Sub "https://${Bucket.RegionalDomainName}"]
  BucketName:
    Value: !Ref Bucket
  TableName:
    Value: !If [UsesRestoredTable, !Ref RestoredTable, !Ref Table]
  QueueUrl:
    Value: !Ref Queue
  DeadLetterQueueUrl:
    Value: !Ref DeadLetters
  KeyParameter:
    Description: Where the publisher keeps the ledger's private key. Back it up
    Value: !Sub /surveyor/${Bucket}/ledger-key
  PlannerFunction:
    Value: !Ref PlannerFunction
  FetcherFunction:
    Value: !Ref FetcherFunction
  PublisherFunction:
    Value: !Ref PublisherFunction
