name: workers
description: Rolls a group of the sample fleet that `evenkeel sim` serves.
runtime: yaml

config:
  # Version 2 of the sample template is good. Version 3 never turns healthy.
  templateVersion:
    type: integer
    default: 2

resources:
  # Pulumi does not show evenkeel the stack's aws:* settings.
  # The endpoint and the credentials come from the environment that the simulator prints.
  evenkeel:
    type: pulumi:providers:evenkeel
    properties:
      region: us-east-1
      allowedAccountIds: ["123456789012"]

  workers:
    type: evenkeel:Rollout
    properties:
      groupName: workers
      launchTemplate:
        name: workers
        version: ${templateVersion}
      surge: 50%
      # Simulated instances boot in seconds. Leave these two out on AWS.
      poll: 250ms
      readyTimeout: 20s
    options:
      provider: ${evenkeel}

variables:
  fleet:
    fn::invoke:
      function: evenkeel:getStatus
      arguments:
        tags: {env: prod}
      options:
        provider: ${evenkeel}
        dependsOn: ["${workers}"]

outputs:
  replaced: ${workers.replaced}
  runs: ${workers.runs}
  fleetUpToDate: ${fleet.upToDate}
