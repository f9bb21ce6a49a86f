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
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8640"}
    spec:
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # Or each start would open the state to the group.
        seccompProfile: {type: RuntimeDefault}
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
            requests: {cpu: 250m, memory: 400Mi}
            limits: {memory: 768Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: models, mountPath: /var/lib/emostream, readOnly: true}
            - {name: state, mountPath: /var/lib/emostream-state}
            - {name: secrets, mountPath: /run/emostream, readOnly: true}
      volumes:
        - {name: models, persistentVolumeClaim: {claimName: emostream-models}}
        - {name: state, persistentVolumeClaim: {claimName: emostream-state}}
        - {name: secrets, secret: {secretName: emostream}}
---
# Block storage: SQLite's log does not work on a network file system. Keep it a fifth larger than
# EMOSTREAM_STATE_MAX_GB.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: emostream-state}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 12Gi}
---
apiVersion: v1
kind: Service
metadata: {name: emostream-dashboard}
spec:
  selector: {app: emostream-dashboard}
  ports: [{name: http, port: 80, targetPort: http}]
