#!/usr/bin/env bash
# Beside a stock OpenSM without the plugin, on switches that are named as NVIDIA names them.
# shellcheck source=tests/e2e/service_lib.sh
source "$(dirname "$0")/service_lib.sh"

leaf='MF0;leaf-01:MQM9700/U1'
ibshare fat-tree --levels 2 --radix 8 --hosts 8 >tree.topo
mapfile -t switches < <(sed -n 's/^Switch.*# "\([^"]*\)".*/\1/p' tree.topo | sort)
sed "s|\"${switches[0]}\"|\"$leaf\"|; s|\"${switches[1]}\"|\"${leaf/01/02}\"|" tree.topo >fabric.topo
cat >scenario.yaml <<YAML
topology: fabric.topo
hardware: {lanes: 2, cc: false}
policy:
  tenants:
    gold: {min: 70%, members: [node001, node004]}
    bulk: {members: "node00[2-4]"}
flows:
  - {tenant: gold, from: node001, to: node004}
  - {tenant: bulk, from: "node00[2-3]", to: node004, sl: 0}
YAML
lab_up scenario.yaml --no-plugin
expect 'finding("manager-unchecked")'
rates_settle "the guarantee" '.gold > 69'

echo "Every view keeps the switch's name whole"
await '.collector.sweeps > 2'
for columns in 50 80 ''; do
  for command in top congestion "explain gold"; do
    # shellcheck disable=SC2086
    COLUMNS=$columns exits 0 "$leaf/4" ibshare $command
  done
  ! COLUMNS=$columns ibshare top | sed 's|MF0;leaf-0.:MQM9700/U1||g' | grep -E 'MF0|~' || fail "top has cut a name"
done

echo "OpenSM restarts and writes its own tables"
leaf_lid=$(lid_of "${leaf//\//.}")
maps() { tables "$leaf_lid" 4 | jq -c 'del(.vlarb_low)'; }
planned=$(maps)
lab stop opensm
await '.state == "waiting" and finding("manager-silent")'
lab start opensm
# In the daemon's own periods, which stretch on a busy machine.
began=$(ibshare status --json | jq .collector.sweeps)
in_sync true
expect ".collector.sweeps <= $began + 4"
[[ $(maps) == "$planned" ]] || fail "in-sync with OpenSM's tables"
grep -q 'has restarted' "$lab_dir/ibshared.log" || fail "the log does not tell of the restart"
rates_settle "the guarantee" '.gold > 69'
expect '.writer.drift == 0'

echo "With 'qos FALSE' it leaves them alone"
lab stop ibshared
lab stop opensm
sed -i 's/^qos TRUE/qos FALSE/' "$lab_dir/opensm.conf"
lab start opensm
[[ $(maps) == "$planned" ]] || fail "OpenSM wrote its tables"

echo "Rate limiters hold eight tenants' shares on two lanes, with every job on SL 0"
lab_down
sed "s|^topology: .*|topology: $scenarios/two-spines.topo|" "$scenarios/rate-limiters.yaml" >scenario.yaml
lab_up scenario.yaml --no-plugin
rates_settle "all-to-all" '(.t0 | within(76; 81.9)) and all(.t1, .t7; within(28.5; 38.7)) and
  all(.t2, .t4; within(6.1; 16.3)) and all(.t3, .t6; within(17.3; 27.5)) and (.t5 | within(39.7; 49.9)) and
  .t0 + .t1 + .t2 + .t3 + .t4 + .t5 + .t6 + .t7 > 238.1'
expect 'finding("limiters-disagree") | not'
