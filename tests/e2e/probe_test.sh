#!/usr/bin/env bash
# probe on a fabric like those that NVIDIA delivers, and its file in place of guesses.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

holds() { jq -e "$1" >/dev/null || fail "not $1"; }

ibshare fat-tree --radix 4 --output tree.topo >/dev/null
echo 'tenants: {a: {members: "node00[1-5]", max_per_port: 20 Gb/s}, b: {members: "node00[6-8]"}}' >policy.yaml
cat >scenario.yaml <<'YAML'
topology: tree.topo
hardware:
  {lanes: 2, node_lanes: [{nodes: node008, lanes: 1}], cc: false, adaptive_routing: true, rate_limiters: true,
   m_key: 0x5ec2e7}
flows: [{name: a, from: node001, to: node005}]
YAML
lab_up scenario.yaml --bare
echo 'm_key 0x5ec2e7' >opensm.conf
sim opensm -F opensm.conf -f "$scratch/opensm.log" --once >/dev/null

echo "It sends no Set"
sets=$(mad_count '.method == "set"')
echo 0x5ec2e7 >m_key
chmod 600 m_key
sim ibshare probe --m-key-file m_key --json >probe.json
(($(mad_count '.method == "set"') == sets)) || fail "probe sent a Set"
holds '.version == 1 and .adaptive_routing and (.outlook.caps.improve[0] | test("rate_limiters: true")) and
  ([.groups[] | select(.type == "adapter") | [.lanes, .ports, .rate_limiters, .cc]] ==
   [[1, 1, true, false], [2, 7, true, false]])' <probe.json
! grep -iE "5ec2e7|$((0x5ec2e7))|node00" probe.json || fail "the file holds a key or a host's name"
lab_down

echo "check, plan and export take its file"
offline=(--topology tree.topo --probe probe.json --json)
ibshare check policy.yaml "${offline[@]}" |
  holds '.assumed.lanes == 2 and .assumed.adaptive_routing and ([.sources[]] | unique) == ["probe.json"]'
ibshare plan --policy policy.yaml "${offline[@]}" | holds '(.ports | length) == 30 and ([.ports[].vlarb_low[][0]] | max) == 1'
ibshare export --policy policy.yaml --output qos "${offline[@]}" | holds '.sources.lanes == "probe.json"'
ibshare check policy.yaml --topology "$source_dir/tests/fuzz/seeds/topology/edge.lst" --probe probe.json 2>err.log &&
  fail "another fabric's file was taken"
grep -q "probe.json: none of the topology's switches" err.log || fail "the cause was not named"

echo "A lab made from its file is probed as the same"
printf 'topology: tree.topo\nhardware: {probe: probe.json}\nflows: [{name: a, from: node001, to: node005}]\n' >copy.yaml
lab_up copy.yaml --bare
sim opensm -F /dev/null -f "$scratch/opensm.log" --once >/dev/null
sim ibshare probe --json | jq '[.adaptive_routing, .groups]' | cmp - <(jq '[.adaptive_routing, .groups]' probe.json)
