# Ray, MLflow and an S3 store on one machine. README.md says how to make the image and the secrets.
name: egocast

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?}

x-store: &store
  <<: *keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1

x-built: &built
  image: egocast
  pull_policy: never
  init: true
  restart: unless-stopped

x-node: &node
  <<: *built
  shm_size: 4gb
  volumes: [cache:/cache]
  environment:
    <<: *store
    EGOCAST_HOME: s3://egocast/home
    EGOCAST_TOKEN: ${EGOCAST_TOKEN:?}
    HF_TOKEN: ${HF_TOKEN:-}
    MLFLOW_TRACKING_URI: http://mlflow:5000
    MLFLOW_TRACKING_USERNAME: admin
    MLFLOW_TRACKING_PASSWORD: ${MLFLOW_TRACKING_PASSWORD:?}
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?}

services:
  # SeaweedFS's filer and gRPC ports take no key. So it listens only on the loopback that it shares
  # with this container, which forwards S3 alone.
  s3:
    <<: *built
    command: socat TCP-LISTEN:8333,fork,reuseaddr,backlog=1024,nodelay TCP:127.0.0.1:8334,nodelay
    ports: [127.0.0.1:8333:8333]

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    network_mode: service:s3
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -master.volumePreallocate=false -master.volumeSizeLimitMB=1024 -volume.max=0
      -master.port.grpc=19333 -s3 -s3.port=8334 -s3.port.iceberg=0
    environment: *keys
    volumes: [objects:/data]
    healthcheck:
      test: wget -q -O - http://127.0.0.1:8333/healthz
      interval: 2s
      retries: 30

  bucket:
    <<: *built
    restart: "no"
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('egocast', exist_ok=True)"]
    environment: *store
    depends_on:
      seaweedfs: {condition: service_healthy}

  mlflow:
    <<: *built
    command: >-
      mlflow server --app-name=basic-auth --host=0.0.0.0 --port=5000 --workers=2
      --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
      --backend-store-uri=sqlite:///mlflow.db --artifacts-destination=s3://egocast/mlflow
    environment:
      <<: *store
      MLFLOW_AUTH_CONFIG_PATH: /auth.ini
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_TRACKING_PASSWORD:?}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_FLASK_SERVER_SECRET_KEY:?}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    configs: [auth.ini]
    volumes: [runs:/data]
    ports: [127.0.0.1:5000:5000]
    healthcheck:
      test: wget -q -O - http://127.0.0.1:5000/health
      interval: 5s
      retries: 30
    depends_on:
      bucket: {condition: service_completed_successfully}

  head:
    <<: *node
    command: ray start --head --port=6379 --dashboard-host=0.0.0.0 --block
    ports: [127.0.0.1:8265:8265, 127.0.0.1:8000:8000]
    depends_on:
      mlflow: {condition: service_healthy}

  gpus:
    <<: *node
    profiles: [gpus]
    command: ray start --address=head:6379 --block
    gpus: all
    depends_on: [head]

configs:
  auth.ini:
    # Without the cache, every logged point waits for the password to be hashed.
    content: |
      [mlflow]
      default_permission = READ
      database_uri = sqlite:///users.db
      admin_username = admin
      auth_cache_ttl_seconds = 60

volumes:
  cache:
  objects:
  runs:
