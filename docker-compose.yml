# echo "EMOSTREAM_DASHBOARD_TOKEN=$(openssl rand -hex 16)" > .env
# docker compose --profile traffic up --build
x-environment: &environment
  EMOSTREAM_BROKER: kafka:19092
  EMOSTREAM_REDIS_URL: redis://redis:6379/0
  EMOSTREAM_HTTP_HOST: 0.0.0.0

x-service: &service
  build: {context: ., dockerfile: deploy/Dockerfile, target: cpu}
  environment: *environment
  restart: unless-stopped
  volumes: ["models:/var/lib/emostream"]
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}

x-full-image: &full-image
  context: .
  dockerfile: deploy/Dockerfile
  target: full

x-http-health: &http-health
  test:
    - CMD
    - python
    - -c
    - "import os, urllib.request as r; r.urlopen('http://127.0.0.1:%s/healthz' % os.environ['EMOSTREAM_HTTP_PORT'])"
  interval: 15s
  timeout: 5s
  start_period: 30s

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      # emostream makes its own topics, with the partitions and retention that they need.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:19092"]
      interval: 15s
      timeout: 15s
      retries: 10

  # No volume: the table is rebuilt from the feedback topic.
  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  # docker compose up --scale worker=4
  worker:
    <<: *service
    command: [worker]
    healthcheck: *http-health
    environment:
      <<: *environment
      EMOSTREAM_HTTP_PORT: "8641"
      EMOSTREAM_THREADS: "1"

  dashboard:
    <<: *service
    command: [dashboard]
    ports: ["127.0.0.1:8640:8640"]
    volumes: ["models:/var/lib/emostream", "state:/var/lib/emostream-state"]
    healthcheck: *http-health
    environment:
      <<: *environment
      EMOSTREAM_HTTP_PORT: "8640"
      EMOSTREAM_DASHBOARD_TOKEN: "${EMOSTREAM_DASHBOARD_TOKEN:?set it in .env to 16 or more characters}"
      EMOSTREAM_WEBHOOK_URL: "${EMOSTREAM_WEBHOOK_URL:-}"

  trainer:
    <<: *service
    build: *full-image
    command: [trainer]

  gpu-worker:
    <<: *service
    profiles: [gpu]
    build: *full-image
    command: [worker]
    healthcheck: *http-health
    environment:
      <<: *environment
      EMOSTREAM_HTTP_PORT: "8641"
      EMOSTREAM_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  traffic:
    <<: *service
    profiles: [traffic]
    command: [send, --samples]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/healthy"]
      interval: 15s

volumes:
  kafka:
  models:
  state:
  prometheus:
