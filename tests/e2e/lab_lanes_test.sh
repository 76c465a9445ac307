#!/usr/bin/env bash
# With OpenSM, the plugin and ibshared in the live lab, stock tools see the rates and read back the settings.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

sed -e "s|^topology: .*|topology: $scenarios/dumbbell.topo|" \
  -e 's|^hardware: .*|hardware: {lanes: 4, without_cc: [r12], m_key: 0x5a, cc_key: 0xa5}|' \
  "$source_dir/lab/scenarios/demo.yaml" >scenario.yaml
lab_up scenario.yaml
rates_settle "4:2:1" \
  '(.gold | within(54.3; 60)) and (.silver | within(27.1; 30)) and (.bronze | within(13.5; 15))'

echo "perfquery sees the rates"
holding=2 settles "gold's port" port_sends "$(lid_of l01)" 1 54.3 60
holding=2 settles "a silver port" port_sends "$(lid_of l02)" 1 8.5 10.5

echo "smpquery reads a lane for each tenant, weighted 4:2:1, and an empty high table"
# row LABEL N: the Nth such row of smpquery's arbitration tables, as JSON
row() { grep "^$1" vlarb.log | sed -n "$2p" | grep -o '0x[0-9A-Fa-f]*' | xargs printf '%d\n' | jq -sc .; }
trunk_is_weighted() {
  local lanes sls
  sim smpquery vlarb "$(lid_of sw-l)" 39 >vlarb.log
  lanes=$(sim smpquery sl2vl "$(lid_of sw-l)" 39 | sed -n 's/^ports: in  0, out 39: //p' | tr -cs '0-9' '\n' | jq -sc .)
  sls=$(ibshare status --json | jq -c '.tenants | map({(.name): .sl}) | add')
  jq -ne --argjson vls "$(row VL 1)" --argjson low "$(row WEIGHT 1)" --argjson high "$(row WEIGHT 2)" \
    --argjson lanes "$lanes" --argjson sls "$sls" '
    def packets(tenant): [range(8) | select($vls[.] == $lanes[$sls[tenant]]) | $low[.] / 64 | ceil] | add;
    ($high | add) == 0 and packets("gold") == 4 * packets("bronze") and packets("silver") == 2 * packets("bronze")
  ' >/dev/null
}
wait_for "the trunk's tables" trunk_is_weighted

echo "ibccquery reads the congestion settings"
[[ $(sim ibccquery SwitchCongestionSetting "$(lid_of sw-l)" | field Threshold) == 0x0[1-9a-f] ]] || fail "no marking"
[[ $(sim ibccquery CACongestionSetting "$(lid_of l01)" | field Port_Control) == 0x0001 ]] || fail "not by SL"
(($(sim ibccquery CongestionControlTable "$(lid_of l01)" | field CCTI_Limit) > 0)) || fail "no table"

echo "A device without CC was asked, and got no CC Set"
(($(mad_count '.device == "r12" and .class == "cc" and .method == "get"') > 0)) || fail "r12 was not probed"
(($(mad_count '.device == "r12" and .class == "cc" and .method == "set"') == 0)) || fail "r12 got a CC Set"
(($(mad_count '.device == "r11" and .class == "cc" and .method == "set"') > 0)) || fail "r11 got none"

echo "A second lab stays out of the folder"
! ibshare-lab up scenario.yaml --dir "$lab_dir" 2>second.txt || fail "it started"
grep -q 'another lab' second.txt || fail "$(cat second.txt)"

# ends_cleanly SIGNAL
ends_cleanly() {
  local pid pids
  pids=$(cat "$lab_dir"/{ibsim,opensm,ibshared}.pid)
  kill "-$1" "$lab_pid"
  for pid in $lab_pid $pids; do wait_for "process $pid to end" gone "$pid"; done
}

echo "Nothing is left after Ctrl-C"
ends_cleanly INT
lab_down || fail "the lab's exit status was $?"
left=$(find "$lab_dir" -name env -o -name '*.pid' -o -name 'sys-*' -o -type s -o -type p)
[[ -z $left ]] || fail "left behind: $left"

echo "No process is left after kill -9"
lab_up scenario.yaml
ends_cleanly KILL
