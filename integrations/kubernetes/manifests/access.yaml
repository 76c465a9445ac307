apiVersion: v1
kind: Namespace
metadata:
  name: ibshare
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: ibshare-kube, namespace: ibshare}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ibshare-kube}
rules:
  - {apiGroups: [fabric.ibshare], resources: [fabrictenants], verbs: [list, watch]}
  - {apiGroups: [fabric.ibshare], resources: [fabrictenants/status], verbs: [patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [list, watch]}
  # Server-side apply names what it creates, so even `create` is bound to the one name.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [ibshare-env]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ibshare-kube}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ibshare-kube}
subjects:
  - {kind: ServiceAccount, name: ibshare-kube, namespace: ibshare}
