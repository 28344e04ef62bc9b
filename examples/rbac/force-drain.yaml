# With drain.yaml, for --force-drain and forceDrain. It lets the group delete any pod, whatever its budget.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evenkeel-force-drain
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evenkeel-force-drain
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evenkeel-force-drain}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: evenkeel}
