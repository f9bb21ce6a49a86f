apiVersion: v1
kind: ConfigMap
metadata: {name: emostream}
data:
  EMOSTREAM_BROKER: kafka:9092
  EMOSTREAM_HTTP_HOST: 0.0.0.0
  EMOSTREAM_REGISTRY: /var/lib/emostream/registry
  EMOSTREAM_REDIS_URL_FILE: /run/emostream/redis-url
  EMOSTREAM_SASL_PASSWORD_FILE: /run/emostream/sasl-password
---
# The trainer writes models here, and every worker reads them.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: emostream-models}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 2Gi}
