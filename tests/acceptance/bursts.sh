#!/usr/bin/env bash
# Usage: bursts.sh BUILD_DIR HARDWARE [ON_MS/OFF_MS...]
# A tenant of weight 3 sends in bursts beside a steady one of weight 1, on a link of 32 Gb/s with this lab
# hardware. Prints how full the link is and the part of their share that the bursts get, and fails under 90%
# and 75%.
set -euo pipefail
build=$1 hardware=$2
shift 2
(($# > 0)) || set -- 2/6 3/9 5/15 8/24 12/36 25/75 2/2 10/10 25/25
scenario=$(mktemp --suffix .yaml)
trap 'rm -f "$scenario"' EXIT

status=0
for rhythm in "$@"; do
  on=${rhythm%/*} off=${rhythm#*/}
  cycles=$((400 / (on + off)))
  cat >"$scenario" <<END
topology: $(realpath "$(dirname "$0")/../scenarios/slow-dumbbell.topo")
hardware: $hardware
period: 20ms
duration: 800ms
policy:
  version: 1
  tenants:
    train: {weight: 3, members: ["l[01-02]", "r[01-02]"]}
    hog:   {weight: 1, members: ["l[03-10]", "r[03-10]"]}
flows:
  - {tenant: train, from: "l[01-02]", to: "r[01-02]", on: ${on}ms, off: ${off}ms}
  - {tenant: hog,   from: "l[03-10]", to: "r[03-10]"}
expect:
  - window: [$((800 - cycles * (on + off)))ms, 800ms]
    gbps: {train: [$(jq -n "18 * $on / ($on + $off)"), 32]}
    total: [28.8, 32]
END
  report=$("$build/bin/ibshare-lab" run "$scenario") || status=1
  awk -v on="$on" -v off="$off" '
    /expected/ && $7 == "train" { share = $8 / 24 * (on + off) / on }
    /expected/ && $7 == "total" { printf "%2d ms on, %2d off: share %.2f, full %.2f\n", on, off, share, $8 / 32 }
  ' <<<"$report"
done
exit "$status"
