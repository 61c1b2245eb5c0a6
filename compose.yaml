# nextread on the official Kafka, Milvus and TF Serving images. docs/deployment.md says what has been tested.
# Only nextread asks for a key, so ports are published on loopback only.
name: nextread

services:
  nextread:
    build: .
    command: >-
      run --data-dir /data --kafka kafka:9092 --milvus http://milvus:19530
      --tf-serving tf-serving:8500 --model-dir /models --http-host 0.0.0.0 --http-port 8080
    ports:
      - 127.0.0.1:8080:8080
    environment:
      NEXTREAD_ADMIN_KEY: ${NEXTREAD_ADMIN_KEY:?put a key in .env, as docs/deployment.md shows}
      NEXTREAD_EDITOR_KEY: ${NEXTREAD_EDITOR_KEY:-}
      NEXTREAD_WRITE_KEY: ${NEXTREAD_WRITE_KEY:-}
      NEXTREAD_READ_KEY: ${NEXTREAD_READ_KEY:-}
    init: true
    restart: unless-stopped
    stop_grace_period: 1m
    volumes:
      - data:/data
      - models:/models
      - cache:/cache
    depends_on:
      kafka: { condition: service_healthy }
      milvus: { condition: service_healthy }
      tf-serving: { condition: service_started }
    healthcheck:
      test: [CMD, nextread, status, --data-dir, /data]
      interval: 15s
      timeout: 15s
      start_period: 10m # the first start downloads the sentence encoder

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:29092:29092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:9092,HOST://:29092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:9092", --list]
      interval: 15s
      timeout: 15s
      start_period: 1m

  # Milvus runs as its own user, and a new volume belongs to root.
  milvus-volume:
    image: &milvus-image milvusdb/milvus:v3.0.5
    user: root
    network_mode: none
    entrypoint: [chown, "milvus:", /var/lib/milvus]
    volumes:
      - milvus:/var/lib/milvus

  milvus:
    image: *milvus-image
    command: [milvus, run, standalone]
    restart: unless-stopped
    security_opt:
      - seccomp:unconfined # as in Milvus's own standalone script
    ports:
      - 127.0.0.1:19530:19530
    environment:
      DEPLOY_MODE: STANDALONE
      COMMON_STORAGETYPE: local
      ETCD_USE_EMBED: "true"
      ETCD_DATA_DIR: /var/lib/milvus/etcd
      ETCD_CONFIG_PATH: /etcd.yaml
    configs:
      - { source: etcd, target: /etcd.yaml }
    volumes:
      - milvus:/var/lib/milvus
    depends_on:
      milvus-volume: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, curl, --fail, "http://localhost:9091/healthz"]
      interval: 15s
      timeout: 15s
      start_period: 2m

  tf-serving:
    image: tensorflow/serving:2.21.0
    platform: linux/amd64 # the only one that is published; an ARM host must emulate it
    entrypoint: [tensorflow_model_server]
    command:
      - --port=8500
      - --model_config_file=/models.config
      - --file_system_poll_wait_seconds=1
      - --enable_serialization_as_tensor_content=true
    init: true
    restart: unless-stopped
    ports:
      - 127.0.0.1:8500:8500
    configs:
      - { source: models, target: /models.config }
    volumes:
      # With nocopy the volume takes its owner from nextread's image, which writes to it.
      - { type: volume, source: models, target: /models, read_only: true, volume: { nocopy: true } }
    healthcheck:
      # TF Serving opens its port only once it has loaded a version. Until there is one, waiting is healthy.
      test: [CMD, bash, -c, "! ls -d /models/[0-9]* || : </dev/tcp/127.0.0.1/8500"]
      interval: 15s
      timeout: 5s

configs:
  etcd:
    content: |
      auto-compaction-mode: revision
      auto-compaction-retention: "1000"
  # By default only the newest version is served, which would break every swap and rollback.
  models:
    content: |
      model_config_list {
        config {
          name: "nextread"
          base_path: "/models"
          model_platform: "tensorflow"
          model_version_policy { all {} }
        }
      }

volumes:
  cache:
  data:
  kafka:
  milvus:
  models:
