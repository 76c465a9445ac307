apiVersion: apps/v1
kind: Deployment
metadata: {name: ibshare-kube, namespace: ibshare}
spec:
  # There is no leader election, and the fabric keeps its tenants while no controller runs.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: ibshare-kube}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ibshare-kube}
    spec:
      serviceAccountName: ibshare-kube
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          # No image is published: build one from the Dockerfile, and name it here.
          image: registry.example/ibshare-kube
          args: [--parent=kubernetes]
          env:
            - name: IBSHARE_SERVER
              valueFrom:
                secretKeyRef: {name: ibshare-api, key: server}
            - {name: IBSHARE_TOKEN_FILE, value: /etc/ibshare/token}
            - {name: IBSHARE_CA_FILE, value: /etc/ibshare/ca.crt}
          volumeMounts:
            - {name: api, mountPath: /etc/ibshare, readOnly: true}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: api
          secret: {secretName: ibshare-api, defaultMode: 0440}
