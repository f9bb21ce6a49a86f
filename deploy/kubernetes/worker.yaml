apiVersion: apps/v1
kind: Deployment
metadata: {name: emostream-worker}
spec:
  selector:
    matchLabels: {app: emostream-worker}
  template:
    metadata:
      labels: {app: emostream-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8641"}
    spec:
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      automountServiceAccountToken: false
      enableServiceLinks: false  # They would add EMOSTREAM_* variables of their own.
      containers:
        - name: worker
          image: emostream:cpu
          args: [worker]
          envFrom: [{configMapRef: {name: emostream}}]
          env:
            - {name: EMOSTREAM_HTTP_PORT, value: "8641"}
            - {name: EMOSTREAM_THREADS, value: "1"}
          ports: [{name: http, containerPort: 8641}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: "1", memory: 400Mi}
            limits: {memory: 768Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: models, mountPath: /var/lib/emostream, readOnly: true}
            - {name: secrets, mountPath: /run/emostream, readOnly: true}
      volumes:
        - {name: models, persistentVolumeClaim: {claimName: emostream-models}}
        - {name: secrets, secret: {secretName: emostream}}
