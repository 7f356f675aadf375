#!/bin/bash
#SBATCH --job-name=taskgrove
#
# Turns an allocation into a cluster, and runs one command on it. Submit it from a folder that all nodes share:
#
#   sbatch --nodes=4 --exclusive slurm.sh taskgrove integrate 'sin(x)^2/x' --from 1 --to 1000
#
# With no command the cluster stays until the time is up. TASKGROVE_FLAGS holds further flags for each node.
set -euo pipefail

folder=$PWD/taskgrove-$SLURM_JOB_ID
export TASKGROVE_PEERS=$folder/IP.txt
mkdir -p "$folder"
trap 'kill $(jobs -p) 2>/dev/null || :; rm -rf "$folder"' EXIT

# Two allocations may share a machine.
port=$((20000 + SLURM_JOB_ID % 10000))
scontrol show hostnames "$SLURM_JOB_NODELIST" | sed "s/\$/:$port/" >"$TASKGROVE_PEERS"
taskgrove init >/dev/null

# Each node takes all that the allocation has of its machine, however that was asked for.
unset SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK

# A node's data stays on its own machine, and its log goes into the job's.
# shellcheck disable=SC2016
srun --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --whole --cpu-bind=none \
  --overlap --no-kill --kill-on-bad-exit=0 bash -c '
    data=$(mktemp -d) && trap "rm -rf $data" EXIT
    taskgrove node --no-drain --name "$SLURMD_NODENAME" --listen "0.0.0.0:$0" --data-dir "$data" ${TASKGROVE_FLAGS:-}
  ' "$port" >&2 &
nodes=$!

# A node that stays out is reported, and the others go on without it.
is_whole() { [[ $(taskgrove status --json 2>/dev/null) == *'"absent":[]'* ]]; }
until is_whole || ((SECONDS > 30)); do sleep 1; done
is_whole || taskgrove doctor --listen "0.0.0.0:$port" >&2 || :

if (($#)); then
  status=0
  "$@" || status=$?
  # The job ends as its command did, even if a node has died, or does not hear that it is to stop.
  timeout 10 taskgrove stop --now >&2 || :
  timeout 10 tail --pid="$nodes" --follow /dev/null || :
  exit "$status"
fi
echo "The cluster is up: export TASKGROVE_PEERS=$TASKGROVE_PEERS"
wait "$nodes"
