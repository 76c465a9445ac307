#!/usr/bin/env bash
# The commands that work from files, as an operator runs them: JSON keys, messages and exit codes.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

# gives CONDITION ARGUMENT...
gives() { ibshare "${@:2}" --json | tee out.log | jq -e "$1" >/dev/null || fail "ibshare ${*:2}: not $1"; }

# exits CODE MESSAGE ARGUMENT...
exits() {
  local status=0
  ibshare "${@:3}" >out.log 2>err.log || status=$?
  ((status == $1)) || fail "ibshare ${*:3}: exit $status, not $1"
  grep -qF -- "$2" err.log || fail "ibshare ${*:3}: did not say '$2'"
}

# policy KEYS_OF_A KEYS_OF_B
policy() {
  printf 'version: 1\ntenants:\n  a: {members: "node[001-016]", %s}\n  b: {members: "node[013-030]", %s}\n' "$1" "$2" >policy.yaml
}

ibshare fat-tree --radix 8 --output tree.topo >/dev/null

echo "Usage"
ibshare --version | grep -q '^ibshare [0-9]' || fail "no version"
exits 2 "did you mean 'check'" chek
exits 2 "--topology is required" plan --policy policy.yaml
exits 2 "absent.yaml: cannot read it" check absent.yaml

echo "check and plan"
policy 'weight: 2, min: 30%' 'weight: 1'
gives '.ok' check policy.yaml
gives '.fabric == {switches: 12, host_ports: 32} and .routes == "computed" and
  (.tenants | map([.name, .ports])) == [["a", 16], ["b", 18], ["default", 2]] and
  (.tenants[0] | .share_asked == 0.5 and .share_programmed == 0.5 and .headroom_share == 0.7) and
  (.ports | length == 128 and all(.vlarb_high == [] and (.sl2vl[0].lanes | length) == 16 and
    ([.sl2vl[].in_ports] | . == ["all"] or (add | sort) == [range(9)])))' \
  plan --topology tree.topo --policy policy.yaml
gives '[.ports[].vlarb_low[][0]] | max == 1' plan --topology tree.topo --policy policy.yaml --lanes 2
policy 'min: 70%' 'min: 40 Gb/s'
exits 1 "policy.yaml:3: guarantees total 110%" check policy.yaml --topology tree.topo
exits 1 "lower them by 10 points" export --policy policy.yaml --topology tree.topo --output refused
[[ ! -e refused ]] || fail "a refused policy was exported"
policy 'max_wait: 100ns' 'weight: 1'
exits 1 "max_wait" check policy.yaml --topology tree.topo
policy 'min: 30' 'weight: 1'
exits 2 "policy.yaml:3: min: '30' has no unit" check policy.yaml

echo "Caps by rate limiters"
echo 'tenants: {backup: {max: 20 Gb/s, members: "l0[1-3]"}, free: {members: [l03, r01]}}' >capped.yaml
exits 1 "the cap of backup" check capped.yaml --topology "$scenarios/dumbbell.topo" --strict
ibshare check capped.yaml --topology "$scenarios/dumbbell.topo" --strict --rate-limiters >check.log
ibshare export --policy capped.yaml --topology "$scenarios/dumbbell.topo" --rate-limiters --output limits >export.log
grep -qx "enhanced_qos_policy_file $(pwd -P)/limits/enhanced-qos.conf" limits/opensm-qos.conf || fail "the file is not named"
# A third of the cap on every SL, but for the one of the other tenant on l03.
[[ $(awk -F, '/^0x/ { print NF }' limits/enhanced-qos.conf | xargs) == '16 16 15' &&
  $(grep -v ^0x limits/enhanced-qos.conf | xargs) == 'BW_NAMES no_cap = 0 mbps_6666 = 6666 BW_RULES default = 0:no_cap' ]] ||
  fail "$(<limits/enhanced-qos.conf)"

echo "Names and partitions"
echo 'tenants: {a: {members: [db1 mlx5_0, "pkey:0x0a"]}}' >named.yaml
echo '0x0200000000000100 "db1"' >names.map
echo 'blue=0x800a : 0x0200000000000901=full, 0x0200000000000a01;' >partitions.conf
gives '.tenants[0].ports == 3' check named.yaml --topology tree.topo --node-name-map names.map --partitions partitions.conf
exits 0 "give --partitions" check named.yaml --topology tree.topo
echo 'qos TRUE' >plain.conf
echo 'tenants: {a: {members: node001, serves: "pkey:0x0a"}}' >serving.yaml
gives '.warnings == [] and .sources.partitions == "partitions.conf"' check serving.yaml --topology tree.topo --opensm-conf plain.conf

echo "init and members"
ibshare init --topology tree.topo >first.yaml
grep -qF -- '- "node[001-032]"' first.yaml || fail "init did not fold the names"
ibshare init --topology tree.topo --partitions partitions.conf >first.yaml
gives '.warnings == [] and (.tenants | map([.name, .ports])) == [["blue", 2], ["node", 30], ["default", 0]]' \
  check first.yaml --topology tree.topo --partitions partitions.conf
for dump in "$source_dir"/../shared/real/topologies/*.topo; do
  [[ -e $dump && $dump != *truncated* ]] || continue
  ibshare init --topology "$dump" >first.yaml
  gives '.ok and .warnings == [] and ([.tenants[:-1][].ports] | add) == .fabric.host_ports' check first.yaml --topology "$dump"
done
gives '.ports | map(.host) == ["node001", "node003", "node004"] and .[0].adapter == "mlx5_0" and .[0].guid == "0x0200000000000101"' \
  members switch:leaf001 --exclude node002 --topology tree.topo
exits 1 "the nearest host is 'node017'" members nod017 --topology tree.topo
printf 'START_VPORTS\nPortGUID, VPortGUID\n0x0200000000000201, 0xfa01\nEND_VPORTS\n' >virtual.dump
gives '.ports | map(.host) == ["node002"]' members 0xfa01 --topology tree.topo --virtual-ports virtual.dump

echo "Lanes, routing and partitions come from the operator's own files"
policy 'weight: 2' 'max_per_port: 1Gb/s'
printf 'qos TRUE\nmax_op_vls 3\nmax_op_vls_ca 2\nrouting_engine ar_updn\nqos_sw2sw_vlarb_low 0:192,1:64\n' >opensm.conf
gives '.assumed.adaptive_routing and .sources == {lanes: "opensm.conf", entries: null, cc: null,
  adaptive_routing: "opensm.conf", partitions: "partitions.conf"}' check named.yaml --topology tree.topo --opensm-conf opensm.conf
exits 0 "opensm.conf:3: warning: max_op_vls_ca allows 2 lanes" \
  export --policy policy.yaml --topology tree.topo --opensm-conf opensm.conf --lanes 4 --output qos
grep -q '^Ports: .*read 2 to 4 lanes.* from opensm.conf; assumed 8 table entries' out.log || fail "export did not say what it read"
grep -qx 'qos_sw2sw_vlarb_low (null)' qos/opensm.conf || fail "export left a table between switches"
gives '[.vlarb_low[][0]] | max == 1' analyze --opensm-conf qos/opensm.conf
printf 'qos TRUE\nmax_op_vls 2\nqos_policy_file /absent/rules.conf\n' >two.conf
exits 0 "two.conf:3: warning: '/absent/rules.conf' is not here" \
  export --policy policy.yaml --topology tree.topo --opensm-conf two.conf --output two
gives '.lanes | map([.vl, (.share * 4 | round)]) == [[0, 2], [1, 2]]' analyze --opensm-conf two/opensm.conf
printf 'qos-ulps\n  default : 0\n  any, target-port-guid 0x0200000000000101 : 1\nend-qos-ulps\n' >rules.conf
gives '[.tenants[].sl] == [0, 2, 3]' export --policy policy.yaml --topology tree.topo --opensm-conf two.conf --output two
head -n 4 two/qos-policy.conf | cmp - rules.conf || fail "export dropped the site's rules"
ibshare check policy.yaml --topology tree.topo --opensm-conf two.conf >out.log
grep -q "^SL 1: reserved, or used by" out.log || fail "the site's SL is not mentioned"
rm rules.conf
printf '%s\n' 'max_op_vls 4' {partition_config_file,node_name_map_name,enhanced_qos_policy_file}' /absent/file' >copied.conf
gives '.warnings | map(select(test("/absent/file")) | split(":")[1]) | sort == ["2", "3", "4"]' \
  export --policy policy.yaml --topology tree.topo --opensm-conf copied.conf --rate-limiters --output copied
ibshare export --policy policy.yaml --topology tree.topo --opensm-conf copied.conf --output copied >out.log 2>err.log
grep -q '^Ports: *read at most 8 lanes' out.log || fail "a bound on the lanes passed for their number"
grep -q 'partitions.conf sets an SL' out.log || fail "export did not say that it saw no partitions"
printf '%s\n' 'qos_ca_sl2vl 0,1,15,15' 'qos_ca_vlarb_low 0:64,1:300,2:400' >hops.conf
gives '.warnings | map(select(test("VL15|VL1 weight 300, VL2 weight 400"))) | length == 2' \
  analyze --opensm-conf hops.conf --topology tree.topo --from node001 --to node032
exits 0 "make each GUID a member" members 'node001, 0x0200000000000201' --topology tree.topo
ibshare check policy.yaml --topology tree.topo --lanes 2 >out.log
(($(grep -c "gain by sending" out.log) == 1)) || fail "missing CC is not told once"
sed 's/4xEDR$/& s=4 w=2 v=2/' tree.topo >full.topo
gives '.sources.lanes == "full.topo" and ([.ports[].vlarb_low[][0]] | max) == 1' plan --policy policy.yaml --topology full.topo
gives '.assumed | .lanes == 2 and .entries == 6' check policy.yaml --topology "$source_dir/tests/fuzz/seeds/topology/edge.db_csv"
for engine in torus-2QoS dfsssp,minhop $'nue\nnue_max_num_vls 4'; do
  echo "routing_engine $engine" >engine.conf
  exits 1 "engine.conf:1: the routing engine" export --policy policy.yaml --topology tree.topo --opensm-conf engine.conf --output refused
done
gives '.lanes | length == 2' analyze --opensm-conf opensm.conf --port-type ca
printf 'qos_vlarb_high 0:0\nqos_vlarb_low 0:64,1:64\nqos_sl2vl 0,1,15,15\nenable_vl_packing TRUE\n' >>opensm.conf
gives '(.path.sls[1].gbps | round) == 25 and (.warnings | map(select(test("VL15|vl_packing")) | split(";")[0]) ==
  ["opensm.conf:9: enable_vl_packing lets the subnet manager renumber lanes, which is not modelled",
   "opensm.conf:8: VL15 drops the packets of SLs 2, 3"])' \
  analyze --opensm-conf opensm.conf --topology tree.topo --from node001 --to node032
echo 'qos_ca_vlarb_low 0:64,1:192' >adapters.conf
exits 0 "set for switch ports, so these are OpenSM's defaults; see the one that is set with --port-type ca" analyze --opensm-conf adapters.conf

echo "A host's description stays text"
sed 's/node001 mlx5_0/node001 \x1b[2J\xff/' tree.topo >hostile.topo
echo 'node001 node032' >one.pairs
ibshare routes --topology hostile.topo --pairs one.pairs --list >out.log
grep -qa 'node001 ?\[2J' out.log || fail "the escape code was not replaced"
gives '.routes[0] | .count == 4 and (.all | length) == 4 and (.taken | length) == 4' routes --topology hostile.topo --pairs one.pairs --list

echo "analyze"
gives '.lanes | map([.vl, (.share * 3 | round), .max_wait_bytes]) == [[0, 1, 8244], [1, 2, 4122]]' analyze --low 0:64,1:128
gives '.lanes[0].share == 0.5' analyze --low 0:64,1:128 --high 2:32 --busy 0,2
gives '.lanes | map(.share * 100 | round) == [50, 30, 20]' analyze --want 0:50,1:30,2:20
gives '.lanes[2].max_wait_bytes <= 12500' analyze --want 0:50,1:30,2:20 --max-wait 2:1us --link 4xEDR
exits 1 "the best is 4122 B" analyze --want 0:1,1:1 --max-wait 1:100
exits 0 "VL1 is starved" analyze --low 0:64,1:256
exits 2 "--low: '0=64' is not LANE:WEIGHT" analyze --low 0=64
# Four links, at each of which SL 0 may wait out one packet and then sends its own.
gives '.path | (.links | length) == 4 and (.sls[0] | .gbps > 50 and (.max_latency_ns | round) == (4 * 2 * 4122 * 8 / 100 | round))' \
  analyze --low 0:130,1:65 --topology tree.topo --from node001 --to node032

echo "routes"
for i in {1..32}; do printf 'node%03d node%03d\n' "$i" $(((i + 3) % 32 + 1)); done >shift.pairs
gives '[.links_used, .links_total, .efficiency, .max_link_load] == [128, 128, 1, 1]' routes --topology tree.topo --pairs shift.pairs --objective spread
gives '[.links_used, .max_link_load] == [80, 4]' routes --topology tree.topo --pairs shift.pairs --objective pack --lfts packed.lfts
policy 'weight: 1' 'weight: 1'
gives '.objective == "existing" and .links_used == 80 and (.tenants[] | select(.name == "a") | .pairs == 12)' \
  routes --topology tree.topo --pairs shift.pairs --routes packed.lfts --policy policy.yaml
sed -i '/^0x0020/d' packed.lfts
exits 1 "no route for 31 pairs" routes --topology tree.topo --routes packed.lfts
echo 'node001 nobody' >bad.pairs
exits 2 "bad.pairs:1: no host port is called 'nobody'" routes --topology tree.topo --pairs bad.pairs

echo "Progress"
mkfifo slow.topo
# with_slow_topology COMMAND...: the topology arrives only after a second and a half
with_slow_topology() {
  background feeder.log bash -c '{ sleep 1.5; cat tree.topo; } >slow.topo'
  "$@" </dev/null >progress.log 2>&1
}
with_slow_topology env TERM=xterm script -qec 'ibshare check policy.yaml --topology slow.topo' /dev/null
grep -q $'Reading the topology ([0-9.]* s)\r\e\\[K' progress.log || fail "no progress on a terminal"
with_slow_topology ibshare check policy.yaml --topology slow.topo
! grep -q 'Reading the topology' progress.log || fail "progress in a file"
