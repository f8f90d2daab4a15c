#!/usr/bin/env bash
# Install what the SLURM tests need from Debian's packages, as root, and start none of its daemons.
set -euo pipefail

missing=()
for package in iproute2 mariadb-client-core mariadb-server-core munge procps shellcheck \
    slurm-client slurmctld slurmd slurmdbd; do
    dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing+=("$package")
done
((${#missing[@]})) || exit 0

# A package asks this script whether it may start its service.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
    trap 'rm "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod +x "$policy"
fi
apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    --option DPkg::Lock::Timeout=300 "${missing[@]}"

# Nor at the next boot. Services that were here before are left as they are.
for service in munge slurmctld slurmd slurmdbd; do
    if [[ " ${missing[*]} " == *" $service "* ]]; then
        rm -f "/etc/systemd/system/multi-user.target.wants/$service.service"
    fi
done
