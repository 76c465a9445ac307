#!/usr/bin/env bash
# In the live lab, status and the metrics give each tenant on shared ports its true rate, or a range around it.
# IBSHARE_SEEDS=FIRST-LAST chooses the traffic. With an odd seed the adapters count by SL.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

# One window: the lab's rates, and both views in the middle of it.
views_are_true() {
  sleep 0.5
  ibshare status --json >status.json && ibshare metrics >metrics.txt || return
  sleep 0.3
  lab rates >truth.json
  jq -c '[.tenants[] | {name, gbps, gbps_range}]' status.json | cat - truth.json >>rates.log
  jq -e --argjson by_sl "$by_sl" --slurpfile truth truth.json --rawfile metrics metrics.txt '
    def series($name; $kind):
      [$metrics | capture("\nibshare_tenant_transmit_\($kind)bytes_per_second.tenant=.\($name).. (?<n>.+)").n
        | tonumber * 8e-9][0];
    def right($rate; $figure; $least; $most):
      if $figure then ($figure - $rate | fabs) <= 0.05 * $rate
      else ($by_sl | not) and $least != null and $least <= 1.05 * $rate and $most >= 0.95 * $rate end;
    $truth[0].storage > 0 and all(.tenants[]; ($truth[0][.name] // 0) as $rate |
      right($rate; .gbps; .gbps_range[0]; .gbps_range[1]) and
      right($rate; series(.name; ""); series(.name; "min_"); series(.name; "max_")))' status.json >/dev/null
}

seeds=${IBSHARE_SEEDS:-1-2}
for ((seed = ${seeds%-*}; seed <= ${seeds#*-}; ++seed)); do
  RANDOM=$seed
  by_sl=false
  ((seed % 2 == 0)) || by_sl=true
  clients=('], serves: [' ', ')
  printf -v storage '[r01, r02%s"l0[1-6]"]' "${clients[RANDOM % 3 / 2]}"
  printf -v flows '  - {tenant: %s, from: %s, to: %s, rate: %d Gb/s}\n' \
    storage "l0$((1 + RANDOM % 6))" "r0$((1 + RANDOM % 2))" $((5 + RANDOM % 20)) \
    storage "r0$((1 + RANDOM % 2))" "l0$((1 + RANDOM % 6))" $((5 + RANDOM % 20)) \
    one '"l0[1-3]"' '"r0[3-5]"' $((2 + RANDOM % 8)) \
    two '"l0[4-6]"' '"r0[6-8]"' $((2 + RANDOM % 8))
  cat >scenario.yaml <<YAML
topology: $scenarios/slow-dumbbell.topo
hardware: {lanes: 4, cc: false, per_sl_counters: $by_sl}
policy:
  version: 1
  tenants:
    storage: {min: 30%, members: $storage}
    one: {weight: 2, members: ["l0[1-3]", "r0[3-5]"]}
    two: {members: ["l0[4-6]", "r0[6-8]"]}
flows:
$flows
YAML
  lab_dir=$scratch/lab$seed
  lab_up scenario.yaml
  holding=4 settles "seed $seed" views_are_true
  ibshare status | sed -n '/^TENANT/,/^$/p'
  lab_down
done
