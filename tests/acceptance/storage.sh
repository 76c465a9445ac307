#!/usr/bin/env bash
# Usage: storage.sh BUILD_DIR HARDWARE [reads|writes|both...]
# Two servers are guaranteed 40% of the 64 Gb/s between their leaf and their clients', which a job on the same
# clients floods. Fails unless storage gets its guarantee and the job the rest, in each direction.
set -euo pipefail
build=$1 hardware=$2
shift 2
(($# > 0)) || set -- reads writes both
scenario=$(mktemp --suffix .yaml)
trap 'rm -f "$scenario"' EXIT

status=0
for load in "$@"; do
  flows=() limits=()
  # direction NAME STORAGE_FROM STORAGE_TO JOB_FROM JOB_TO
  direction() {
    flows+=("{tenant: storage, name: $1, from: '$2', to: '$3', sl: path}, {tenant: job, name: job-$1, from: '$4', to: '$5'},")
    limits+=("$1: [25.3, 29.0], job-$1: [34.0, 38.7],")
  }
  [[ $load == writes ]] || direction reads 'd[01-02]' 'a[01-02]' 'd[03-08]' 'a[01-06]'
  [[ $load == reads ]] || direction writes 'a[01-02]' 'd[01-02]' 'a[01-06]' 'd[03-08]'
  cat >"$scenario" <<END
topology: $(realpath "$(dirname "$0")/../scenarios/two-spines.topo")
hardware: $hardware
period: 10ms
duration: 160ms
policy:
  version: 1
  tenants:
    storage: {min: 40%, members: ["d[01-02]"], serves: ["tenant:job"]}
    job:     {weight: 4, members: ["a[01-06]", "d[03-08]"]}
flows: [${flows[*]}]
expect:
  - {window: [100ms, 160ms], gbps: {${limits[*]}}}
END
  "$build/bin/ibshare-lab" run "$scenario" | grep expected || status=1
done
exit "$status"
