name: ami-change
description: An AMI change that reaches the running instances, beside @pulumi/aws and @pulumi/eks.
runtime: nodejs
