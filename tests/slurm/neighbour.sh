#!/usr/bin/env bash
# Start a second cluster, `other`, on the hosts of the private one. It ends with that one.
#
#   cluster.sh login DIR neighbour.sh DIR
#
# `--clusters` finds a cluster in the accounting database, so that is started too.
set -euo pipefail
PATH=/usr/sbin:/usr/bin:/sbin:/bin # Without the tests' wrappers, which log in from outside.

[[ $(hostname) == login && $SLURM_CONF == /run/cluster/slurm.conf ]] ||
    { echo "Run this on the login node of the private cluster." >&2; exit 2; }
readonly state=/run/cluster other=/run/cluster/other logs=${1:?Name the folder of the cluster.}
exec </dev/null >"$logs/neighbour.log" 2>&1

wait_for() {
    for _ in {1..240}; do
        if "$@"; then return; fi
        sleep 0.5
    done
    exit 1
}

mkdir $other
database=(--no-defaults --user=root "--datadir=$other/database" --innodb-log-file-size=8M)
mariadb-install-db "${database[@]}" --skip-test-db
mariadbd "${database[@]}" --skip-grant-tables --bind-address=127.0.0.1 --socket=$other/db.socket &
wait_for test -S $other/db.socket

(umask 077 && cat >$state/slurmdbd.conf) <<CONF
DbdHost=login
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
PidFile=$other/slurmdbd.pid
CONF
slurmdbd -D &
cat >>"$SLURM_CONF" <<CONF
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=login
AccountingStoragePass=$state/munge.socket
CONF
wait_for sacctmgr --immediate add cluster other

cp $state/gres.conf $state/cgroup.conf $other
sed -E "s/^ClusterName=.*/ClusterName=other\nSlurmctldPort=7817\nSlurmdPort=7818/
    /^(StateSave|SlurmdSpool|Slurm.*PidFile)/s|=$state|=$other|
    /LogFile/s/\.log/-other.log/" "$SLURM_CONF" >$other/slurm.conf
SLURM_CONF=$other/slurm.conf slurmctld
for node in node1 node2; do
    SLURM_CONF=$other/slurm.conf nsenter --net="/run/netns/$node" unshare --uts \
        sh -c "hostname $node && slurmd -N $node"
done
is_idle() { sinfo --clusters=other --partition=gpu --format='%D %t' | grep -x '2 idle'; }
wait_for is_idle
