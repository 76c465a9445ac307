#!/usr/bin/env bash
# Jobs on SL 0 get their tenants' shares through real OpenSM, which also keeps each input's map with no daemon.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

sed -e "s|^topology: .*|topology: $scenarios/star.topo|" "$scenarios/ring-on-sl0.yaml" >scenario.yaml
lab_up scenario.yaml
rates_settle "the rings" '(.t0 | within(37; 42)) and (.t1 | within(64; 70)) and (.t2 | within(19; 25))'

# The lanes of all that comes from hosts a01 to a06 and leaves by the uplink.
by_input() {
  local maps input
  maps=$(sim smpquery sl2vl "$(lid_of sw-a)" 40)
  for input in {1..6}; do
    sed -n "s/^ports: in  $input, out 40: //p" <<<"$maps" | grep -o '[0-9]\+' | sort -u
  done | xargs
}
[[ $(by_input) == '1 2 2 3 3 3' ]] || fail "smpquery reads the lanes $(by_input)"

echo "OpenSM writes the same maps from the plugin's copy"
wait_for "the plugin's copy" test -s "$lab_dir/opensm/ibshare-tables"
lab stop ibshared
lab stop opensm
lab reset-mads
lab start opensm
(($(mad_count '.method == "set" and .attribute == 23') > 0)) || fail "OpenSM wrote no map"
[[ $(by_input) == '1 2 2 3 3 3' ]] || fail "after OpenSM's restart, smpquery reads the lanes $(by_input)"

echo "Switches say whether their routing is adaptive"
lab_down
sed -e "s|^topology: .*|topology: $scenarios/two-spines.topo|" "$scenarios/adaptive-routing.yaml" >scenario.yaml
lab_up scenario.yaml
ibshare status --json | jq -e .fabric.adaptive_routing >/dev/null || fail "ibshared has not noticed"
rates_settle "all-to-all" '(.t0 | within(75; 85)) and (.t1 | within(126; 143)) and (.t2 | within(37; 53))'

echo "check says what is held"
echo 'tenants: {gold: {min: 30%, members: [l01, r01]}, hog: {members: [l02, r02]}}' >leaves.yaml
ibshare check leaves.yaml --topology "$scenarios/dumbbell.topo" --lanes 4 --strict >check.log
! ibshare check "$lab_dir/policy.yaml" --topology "$scenarios/star.topo" --lanes 4 --strict --json >check.json 2>>check.log ||
  fail "--strict passes a guarantee that others can take past the leaf"
[[ $(jq -c '[.ok, .tenants[].guarantee_held]' check.json) == '[true,false,null,null,null]' ]] || fail "$(<check.json)"
