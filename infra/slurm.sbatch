#!/usr/bin/env bash
# Runs an egocast command on a Ray that lasts as long as the allocation:
#   sbatch infra/slurm.sbatch run pipeline-gpu dataset.path=s3://bucket/kitchen workers=8
#SBATCH --job-name=egocast
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
: "${1:?give a command, such as: run pipeline-gpu}"
: "${EGOCAST_HOME:?set it to an s3:// address, or to a folder that the nodes share}"
: "${MLFLOW_TRACKING_URI:?set it to a tracking server}"

# The token travels in the environment, where other users cannot read it.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
head=$(python -c 'import ray; print(ray.util.get_node_ip_address())')
port=$((20000 + SLURM_JOB_ID % 10000))
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=off
export EGOCAST_CACHE=${EGOCAST_CACHE:-${TMPDIR:-/tmp}/egocast-$UID}
export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1}

ray start --head --node-ip-address="$head" --port="$port" --include-dashboard=false --block &
export RAY_ADDRESS=$head:$port
timeout 300 bash -c "until ray health-check --address=$RAY_ADDRESS; do sleep 2; done" 2> /dev/null

others=$((SLURM_JOB_NUM_NODES - 1))
if ((others)); then
  srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" --cpu-bind=none \
    ray start --address="$RAY_ADDRESS" --block &
fi
timeout 300 python - << PYTHON
import ray, time
ray.init()
while len(ray.nodes()) < $SLURM_JOB_NUM_NODES:
    time.sleep(2)
PYTHON

egocast "$@"
