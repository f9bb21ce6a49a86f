apiVersion: batch/v1
kind: CronJob
metadata: {name: emostream-trainer}
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 7200
      template:
        spec:
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
          automountServiceAccountToken: false
          enableServiceLinks: false  # They would add EMOSTREAM_* variables of their own.
          containers:
            - name: trainer
              image: emostream:full
              args: [trainer, --once]
              envFrom: [{configMapRef: {name: emostream}}]
              resources:
                requests: {cpu: "2", memory: 3Gi}
                limits: {cpu: "4", memory: 6Gi}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              volumeMounts:
                - {name: models, mountPath: /var/lib/emostream}
                - {name: secrets, mountPath: /run/emostream, readOnly: true}
          volumes:
            - {name: models, persistentVolumeClaim: {claimName: emostream-models}}
            - {name: secrets, secret: {secretName: emostream}}
