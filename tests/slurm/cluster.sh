#!/usr/bin/env bash
# A private two-node SLURM cluster from Debian's slurmctld, slurmd, slurm-client and munge.
#
#   cluster.sh start DIR               start it; its logs go in DIR
#   cluster.sh login DIR COMMAND...    run a command on its login node
#   cluster.sh stop DIR                end it, and every job on it
#
# It needs root. The hosts `login`, `node1` and `node2` share this machine's files, but have their
# own processes and a network that leads nowhere else. So several clusters can run side by side.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

readonly state=/run/cluster # Inside the cluster's mounts, where /run is its own.
readonly lifetime=3h        # In case whoever started it never stops it.
export SLURM_CONF=$state/slurm.conf

start() {
    if first_process >/dev/null; then
        echo "A cluster is already running in $dir." >&2
        exit 2
    fi
    mkdir -p "$dir"
    # When the first process of a PID namespace ends, the kernel ends all the others.
    setsid unshare --pid --fork --kill-child --mount-proc --net --uts \
        bash "$0" serve "$dir" </dev/null >"$dir/cluster.log" 2>&1 &
    echo $! >"$dir/pid"
    for _ in {1..240}; do
        sleep 0.5
        kill -0 $! 2>/dev/null || break
        if grep -qx Started "$dir/cluster.log" &&
            [[ $(login sinfo --noheader --partition=gpu --format='%D %t') == '2 idle' ]]; then
            return
        fi
    done
    stop
    tail "$dir"/*.log >&2
    exit 1
}

login() {
    local pid
    pid=$(first_process) || { echo "No cluster is running in $dir." >&2; return 2; }
    nsenter --target "$pid" --pid --mount --net --uts env --chdir="$PWD" "$@"
}

stop() {
    local pid
    pid=$(first_process) || return 0
    kill -KILL "$pid"
    while [[ -e /proc/$pid/ns/pid ]]; do sleep 0.1; done
    rm "$dir/pid"
}

# Checks the command line, since the recorded id may by now be another program's.
first_process() {
    local parent
    parent=$(cat "$dir/pid" 2>/dev/null) &&
        [[ $(tr '\0' ' ' 2>/dev/null <"/proc/$parent/cmdline") == *" serve $dir " ]] &&
        pgrep --parent "$parent"
}

serve() {
    mount -t tmpfs tmpfs /run
    mkdir -m 755 $state
    connect_hosts
    configure
    (umask 077 && head -c 128 /dev/urandom >$state/munge.key)
    munged --force --key-file=$state/munge.key --socket=$state/munge.socket \
        --pid-file=$state/munge.pid --seed-file=$state/munge.seed --log-file="$dir/munge.log"
    slurmctld
    for node in node1 node2; do
        nsenter --net="/run/netns/$node" unshare --uts sh -c "hostname $node && slurmd -N $node"
    done
    echo Started
    sleep $lifetime &
    wait
}

connect_hosts() {
    printf '%s\n' '127.0.0.1 localhost' '10.0.0.10 login' '10.0.0.1 node1' '10.0.0.2 node2' \
        >$state/hosts
    mount --bind $state/hosts /etc/hosts
    hostname login
    ip link set lo up
    ip link add switch up type bridge
    ip address add 10.0.0.10/24 dev switch
    for n in 1 2; do
        ip netns add node$n
        ip link add port$n type veth peer name eth0 netns node$n
        ip link set port$n master switch up
        ip -netns node$n address add 10.0.0.$n/24 dev eth0
        ip -netns node$n link set eth0 up
        ip -netns node$n link set lo up
    done
}

configure() {
    for n in {0..7}; do mknod "$state/gpu$n" c 1 3; done # Copies of /dev/null, to be counted.
    echo "Name=gpu Type=h100 File=$state/gpu[0-7]" >$state/gres.conf
    echo CgroupPlugin=cgroup/v1 >$state/cgroup.conf
    cat >"$SLURM_CONF" <<CONF
ClusterName=private
SlurmctldHost=login
SlurmUser=root
# cred_expire is also how long a requeued job waits.
AuthInfo=socket=$state/munge.socket,cred_expire=10
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/%n
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/%n.pid
SlurmctldLogFile="$dir/slurmctld.log"
SlurmdLogFile="$dir/%n.log"
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=5
MessageTimeout=60
ReturnToService=2
GresTypes=gpu
# The nodes claim the hardware of a real site, whatever this machine has.
SlurmdParameters=config_overrides
NodeName=node[1-2] CPUs=96 RealMemory=2000000 Gres=gpu:h100:8
PartitionName=gpu Nodes=ALL MaxTime=1-0 GraceTime=300 Default=YES
PartitionName=cpu Nodes=ALL MaxTime=1-0
PartitionName=urgent Nodes=ALL PriorityTier=2
CONF
}

case ${1:-} in
start | login | stop | serve)
    dir=$(realpath --canonicalize-missing "${2:?Name the folder of the cluster.}")
    "$1" "${@:3}"
    ;;
*)
    echo "usage: $0 start DIR | login DIR COMMAND... | stop DIR" >&2
    exit 2
    ;;
esac
