apiVersion: v1
kind: Namespace
metadata:
  name: evenkeel
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Give it an IAM role, by EKS Pod Identity or IRSA. evenkeel logs in to every cluster as that role, this one too.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: evenkeel
  namespace: evenkeel
automountServiceAccountToken: false
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: roll
  namespace: evenkeel
spec:
  schedule: "0 10 * * 1-4"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  # A run that is missed by more than this waits for the next day.
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 3
      podFailurePolicy:
        rules:
          # The roll evicts this pod when it drains the node under it. The next pod goes on from the journal.
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget}]
          # A roll that failed or was refused would only do so again.
          - action: FailJob
            onExitCodes: {operator: In, values: [1, 2]}
      template:
        spec:
          serviceAccountName: evenkeel
          restartPolicy: Never
          # Add no emptyDir volume: a roll refuses to drain a pod that has one, itself included.
          containers:
            - name: evenkeel
              image: example.com/evenkeel:latest # the image that you built from the Containerfile
              args: [roll, --tag, auto-roll=true, --timeout, 6h, --yes]
              env:
                - {name: AWS_REGION, value: us-east-1}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
              securityContext:
                runAsNonRoot: true
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
