#!/usr/bin/env bash
# Run a command beside a one-node Slurm on loopback, which ends with it. Needs root, and Debian's slurm-wlm and munge.
# Usage: scripts/one_node_slurm.sh .venv/bin/pytest tests/test_slurm.py
set -euo pipefail
home=$(mktemp -d)
chmod 755 "$home"
mkdir "$home"/{state,spool}
daemons=()
trap 'kill "${daemons[@]}" 2>/dev/null; wait; rm -rf "$home"' EXIT

export SLURM_CONF=$home/slurm.conf BIDS_APP_TEST_SLURM=1
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=root
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
MaxArraySize=2
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2 RealMemory=12000
PartitionName=all Nodes=ALL Default=YES State=UP
END

mungekey --create --keyfile "$home/munge.key"
munged --foreground --force --key-file "$home/munge.key" --socket "$home/munge.socket" \
    --pid-file "$home/munge.pid" --seed-file "$home/munge.seed" 2>"$home/log" &
daemons+=($!)
for _ in {1..50}; do [[ -S $home/munge.socket ]] || sleep 0.1; done
for daemon in slurmctld slurmd; do
    "$daemon" -D >>"$home/log" 2>&1 &
    daemons+=($!)
done
for _ in {1..30}; do [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]] || sleep 1; done
[[ $(sinfo --noheader --format=%T) == idle ]] || { cat "$home/log" >&2 && exit 1; }
"$@"
