#!/usr/bin/env bash
# The operator's acceptance script passes on the lab's devices. With ALL=1, it also fails on each that differs.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

mkdir bin
tee bin/traffic >bin/ibshared <<END
#!/usr/bin/env bash
set -euo pipefail
lab_dir=$lab_dir
$(sed -n '/^lab_replied()/,/^}/p' "$source_dir/tests/e2e/lib.sh")
wait_for() { until "\${@:2}"; do sleep 0.01; done; }
END
cat >>bin/ibshared <<END
lab mads >"$scratch/before-last-daemon.json"
exec ibsim-run "$build/bin/ibshared" "\$@"
END
# The scenario has a flow for each sender and SL, which runs only while it is asked for.
cat >>bin/traffic <<'END'
for from in "${@:4}"; do lab resume "$from-$2"; done
sleep 0.1
lab rates >/dev/null
sleep "$1"
rates=$(lab rates)
for from in "${@:4}"; do
  lab pause "$from-$2"
  jq ".\"$from-$2\"" <<<"$rates"
done
END
chmod +x bin/*

{
  printf 'Switch\t4 "S-0000000000000100"\t# "sw" base port 0 lid 1 lmc 0\n'
  hosts=(sm s1 s2 r)
  for i in 1 2 3 4; do printf '[%d]\t"H-000000000000020%d"[1](30%d)\t# "%s mlx5_0" lid %d 4xEDR\n' $i $i $i "${hosts[i - 1]}" $((i + 1)); done
  for i in 1 2 3 4; do
    printf '\nCa\t1 "H-000000000000020%d"\t# "%s mlx5_0"\n' $i "${hosts[i - 1]}"
    printf '[1](30%d)\t"S-0000000000000100"[%d]\t# lid %d lmc 0 "sw" lid 1 4xEDR\n' $i $i $((i + 1))
  done
} >one-switch.topo

# accept HARDWARE FAILED_STEPS
accept() {
  local flow flows=(s1-0 s1-1 s1-3 s2-0 s2-1) status=0
  printf '%s\n' 'topology: one-switch.topo' "hardware: {lanes: 2, cc: false, rate_limiters: true, $1}" flows: >scenario.yaml
  for flow in "${flows[@]}"; do echo "  - {name: $flow, from: ${flow%-*}, to: r, sl: ${flow#*-}}"; done >>scenario.yaml
  lab_up scenario.yaml --bare
  for flow in "${flows[@]}"; do lab pause "$flow"; done
  lab start opensm
  PATH=$scratch/bin:$PATH "$source_dir/scripts/hardware-acceptance" --sender s1 --second s2 --receiver r \
    --adaptive-routing true --traffic traffic --seconds "$seconds" --dir result || status=$?
  [[ $(awk '$1 != "PASS" && /^[A-Z]/ { print $2 }' result/report.txt | xargs) == "$2" && $status == $((${#2} > 0)) ]] ||
    fail "with $1, the steps to fail were '$2'; it exited with $status"
  [[ $(<result/state/originals) == *"end 0" ]] || fail "some ports were not restored"
  # Only the last daemon has rate_limiters on.
  local vendor_set='.method == "set" and .attribute >= 65280'
  jq -e "any(.method == \"set\") and all(($vendor_set) | not)" before-last-daemon.json >/dev/null ||
    fail "a vendor Set was sent with limiters off"
  (($(mad_count "$vendor_set") > 0)) || fail "no limit was written"
  lab_down
}

seconds=0.3
accept 'adaptive_routing: true' ''
[[ -n ${ALL:-} ]] || exit 0
accept 'adaptive_routing: false' adaptive-routing
accept 'adaptive_routing: true, sl2vl_by_input: false' 'lanes-by-input lanes-rewritten'
seconds=1.5 # for the daemon's own trials of the unit
for variant in 'limiter_unit: 0.1' 'limiter_unit: 2' 'limiter: inert' 'limiter: refuses' 'limiter: forgets'; do
  accept "adaptive_routing: true, $variant" 'limiter-unit limiter-sls limiter-raised limiter-kept'
done
