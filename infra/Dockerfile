# One image for Ray's nodes and for MLflow. From the repository's root:
#   docker build --file infra/Dockerfile --tag egocast .
FROM python:3.11-slim-bookworm

# PyTorch's wheels bring CUDA. Triton compiles with g++, Compose uses socat, and probes wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ socat wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/egocast
COPY pyproject.toml constraints.txt README.md ./
COPY platform platform
COPY jobs jobs
COPY tune_spaces tune_spaces
RUN pip install --no-cache-dir --constraint constraints.txt . 'mlflow[auth]'

# Ray probes the cloud providers' metadata addresses unless its home has this file.
RUN useradd --create-home --uid 1000 egocast \
    && echo '{}' > /home/egocast/ray_bootstrap_config.yaml \
    && install --directory --owner egocast /cache /data
USER 1000
WORKDIR /data

ENV EGOCAST_CACHE=/cache/egocast \
    HF_HOME=/cache/huggingface \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=off
CMD ["egocast", "--help"]
