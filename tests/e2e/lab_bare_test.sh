#!/usr/bin/env bash
# The lab is honest without IBShare: traffic obeys what stock tools write, and the relay outlives its clients.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

cat >scenario.yaml <<YAML
topology: $scenarios/dumbbell.topo
hardware: {lanes: 4, without_cc: l03}
flows:
  - {name: a, from: l01, to: r01, sl: 1}
  - {name: b, from: l02, to: r02, sl: 2}
YAML
lab_up scenario.yaml --bare
rates_settle "an even split" 'all(.[]; within(49; 51))'

echo "Traffic follows a table that stock OpenSM wrote"
cat >opensm.conf <<CONF
qos TRUE
qos_high_limit 7
qos_vlarb_high 0:0
qos_vlarb_low 0:64,1:192,2:64
CONF
sim opensm -F opensm.conf -f "$scratch/opensm.log" --once >/dev/null
rates_settle "3:1" '(.a | within(74; 76)) and (.b | within(24; 26))'
holding=2 settles "perfquery to agree" port_sends "$(lid_of l01)" 1 72 78

sim smpquery portinfo "$(lid_of l01)" 1 >port.txt
for expected in OperVLs=VL0-3 NeighborMTU=4096 VLHighLimit=7 LinkState=Active 'LinkSpeedExtActive=25.78125 Gbps'; do
  [[ $(field "${expected%=*}" <port.txt) == "${expected#*=}" ]] || fail "not $expected in $(cat port.txt)"
done

echo "Traffic follows a cap that stock ibccconfig set: a gap of 9 packet times"
sim ibccconfig CongestionControlTable "$(lid_of l01)" 1 0 0:0 0:9 >/dev/null
sim ibccconfig CACongestionSetting "$(lid_of l01)" 1 0xffff 100 1 0 1 >/dev/null
rates_settle "the cap" '(.a | within(9.8; 10.2)) and (.b | within(89; 91))'
[[ $(sim ibccquery CACongestionSetting "$(lid_of l01)" | field CCTI_Min) == 1 ]] || fail "CCTI_Min did not read back"
! sim ibccquery CongestionInfo "$(lid_of l03)" >/dev/null || fail "a device without CC answered"

echo "Killed clients give up their slots, and a frozen one holds up nobody"
lab dead l01
for _ in {1..12}; do
  background held.log ibsim-run perfquery "$(lid_of l01)" 1 -t 60000
  held=$!
  wait_for "a client" test -d "sys-$held" -o ! -d "/proc/$held"
  kill -KILL "$held" 2>/dev/null || true
  wait "$held" 2>/dev/null || true
done
! sim perfquery "$(lid_of l01)" 1 >/dev/null || fail "a dead device answered"
lab alive l01
background opensm-frozen.log ibsim-run opensm -F opensm.conf -f "$scratch/opensm.log" -d2 -e
frozen=$!
wait_for "OpenSM" grep -q 'Entering MASTER' opensm-frozen.log
kill -STOP "$frozen"
lab unlink l02/1
rates_settle "the flow to end" '.b == 0'
sim smpquery nodeinfo -D 0,1 >/dev/null || fail "the relay is stuck"
kill -CONT "$frozen"
lab relink l02/1
rates_settle "the flow to return" '.b > 85'

echo "A standby manager takes over from a killed one"
echo 'sminfo_polling_timeout 100' >standby.conf
SIM_HOST="r32 mlx5_0" OSM_CACHE_DIR=$scratch background opensm-standby.log \
  ibsim-run opensm -F standby.conf -f "$scratch/standby.log" -d2
wait_for "the standby" grep -qs 'Entering STANDBY' standby.log
kill -STOP "$frozen"
sleep 0.3 # so that a poll dies with it
kill -KILL "$frozen"
wait_for "the takeover" grep -q 'Entering MASTER' standby.log

echo "Nothing outlives kill -9"
ibsim=$(cat "$lab_dir/ibsim.pid")
kill -KILL "$lab_pid"
wait_for "ibsim to end" gone "$ibsim"
