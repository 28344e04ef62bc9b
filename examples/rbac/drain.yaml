# Draining nodes: roll, abort and Rollout on a self-managed group, and the replacement of a NodeGroup.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evenkeel
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list] # and delete, in force-drain.yaml
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evenkeel
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evenkeel}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: evenkeel}
