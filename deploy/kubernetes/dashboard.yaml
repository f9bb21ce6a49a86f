apiVersion: apps/v1
kind: Deployment
metadata: {name: emostream-dashboard}
spec:
  # Only ever one: each copy would send every alert.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: emostream-dashboard}
  template:
    metadata:
      labels: {app: emostream-dashboard}
    spec:
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      automountServiceAccountToken: false
      enableServiceLinks: false  # They would add EMOSTREAM_* variables of their own.
      containers:
        - name: dashboard
          image: emostream:cpu
          args: [dashboard]
          envFrom: [{configMapRef: {name: emostream}}]
          env:
            - {name: EMOSTREAM_HTTP_PORT, value: "8640"}
            - {name: EMOSTREAM_DASHBOARD_TOKEN_FILE, value: /run/emostream/dashboard-token}
            - {name: EMOSTREAM_WEBHOOK_URL_FILE, value: /run/emostream/webhook-url}
          ports: [{name: http, containerPort: 8640}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 250m, memory: 300Mi, ephemeral-storage: 2Gi}
            limits: {memory: 768Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: models, mountPath: /var/lib/emostream, readOnly: true}
            - {name: secrets, mountPath: /run/emostream, readOnly: true}
      volumes:
        - {name: models, persistentVolumeClaim: {claimName: emostream-models}}
        - {name: secrets, secret: {secretName: emostream}}
---
apiVersion: v1
kind: Service
metadata: {name: emostream-dashboard}
spec:
  selector: {app: emostream-dashboard}
  ports: [{name: http, port: 80, targetPort: http}]
