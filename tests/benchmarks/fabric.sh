# shellcheck shell=bash
# For scripts/bench: stock ibsim and OpenSM, and the tap on their MADs. Source it after tests/e2e/lib.sh.
# A side, "peer" or "ours", is a folder with its own ibsim and OpenSM on the same fabric.topo.
: "${build:?}"
declare -A ibsim_pid opensm_pid sweeps
umad2sim=$(ibsim-run printenv LD_PRELOAD)

calc() { jq -n "$1"; }
cpu_seconds() { awk -v hz="$(getconf CLK_TCK)" '{ print ($14 + $15) / hz }' "/proc/$1/stat"; }

# The counters of mad_tap.c, in its order.
declare -A slot=([smps]=0 [others]=1 [table_sets]=2 [last_table_set]=3 [longest_pause]=5)
tap() { od -An -tu8 -j $((8 * ${slot[$2]})) -N8 "$1.tap" | tr -d ' '; }
zero_tap() { dd if=/dev/zero of="$1.tap" bs=48 count=1 conv=notrunc status=none; }

# tapped NAME COMMAND...: in the background on the fabric, reading the fifo NAME.in; its process id is in $!
tapped() {
  zero_tap "$1"
  [[ -p $1.in ]] || mkfifo "$1.in"
  MAD_TAP=$PWD/$1.tap LD_PRELOAD="$build/tests/bin/libmad_tap.so $umad2sim" "${@:2}" <>"$1.in" >"$1-output.log" 2>&1 &
  started+=($!)
}

# go_to SIDE: from the other side's folder
go_to() {
  side=$1
  cd "../$side" || exit
  export IBSIM_SOCKNAME=ibshare-bench-$$-$side OSM_CACHE_DIR=$PWD OSM_TMP_DIR=$PWD IBSHARE_RUN_DIR=$PWD IBSHARE_SERVER=
}

# opensm_options WEIGHT [LINE...]. The console and perfmgr are set up for the one sweep that is asked for.
# Both sides get a window of 64 SMPs, instead of their default of 4.
# Without scatter_ports, minhop leaves a third of a three-level tree unused, and IBShare would have less to write.
opensm_options() {
  printf '%s\n' 'qos TRUE' "qos_vlarb_low 0:64,1:$1,2:64" 'force_log_flush TRUE' 'sweep_interval 0' \
    'transaction_timeout 5000' 'console local' 'perfmgr_sweep_time_s 65535' 'perfmgr_max_outstanding_queries 64' \
    'max_wire_smps 64' 'max_wire_smps2 64' 'scatter_ports 1' "log_file $PWD/opensm.log" "${@:2}" >opensm.conf
}

sweeps_done() {
  ! gone "${opensm_pid[$side]}" || fail "OpenSM ended"
  sleep 0.5
  (($(grep -c 'SUBNET UP' opensm.log || true) >= ${sweeps[$side]}))
}

# bring_up [OPTION...]
bring_up() {
  SIM_HOST=H-$(sed -n '1s/^0x//p' ../hosts)
  export SIM_HOST
  ibsim -s -n -N 16384 -S 2048 -P 131072 -L 49152 ../fabric.topo </dev/null >/dev/null 2>&1 &
  ibsim_pid[$side]=$!
  started+=($!)
  wait_for "ibsim" grep -q "$IBSIM_SOCKNAME:ctl" /proc/net/unix
  opensm_options 64 "$@"
  touch opensm.log
  LD_LIBRARY_PATH=$build/lib tapped opensm opensm -F opensm.conf
  opensm_pid[$side]=$!
  sweeps[$side]=1
  wait_for "the subnet" sweeps_done
}

# shut_down [PID...]: both sides
shut_down() {
  kill -KILL "$@" "${opensm_pid[@]}" "${ibsim_pid[@]}"
  wait "$@" "${opensm_pid[@]}" "${ibsim_pid[@]}" 2>/dev/null || true
}

# Sets $began, $took and $cpu.
heavy_sweep() {
  local pid=${opensm_pid[$side]}
  cpu=$(cpu_seconds "$pid")
  zero_tap opensm
  sweeps[$side]=$((${sweeps[$side]} + 1))
  began=$EPOCHREALTIME
  kill -HUP "$pid"
  wait_for "a heavy sweep" sweeps_done
  # shellcheck disable=SC2034  # for the caller
  took=$(calc "$(grep 'SUBNET UP' opensm.log | awk 'END { print $1, $2, $3 "." $4 }' | date -f - +%s.%N) - $began")
  cpu=$(calc "$(cpu_seconds "$pid") - $cpu")
}
