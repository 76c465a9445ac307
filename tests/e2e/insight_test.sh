#!/usr/bin/env bash
# The real commands on a live lab with several faults at once, and a switch with a hostile description.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

LC_ALL=C sed 's|"sw-l"|"sw-l <script>\x27\\\&\x1b[2J\xc2\x9b"|' "$scenarios/dumbbell.topo" >hostile.topo
cat >faults.yaml <<EOF
topology: hostile.topo
hardware: {sl2vl_by_input: false, lanes: 4, cc: true, without_cc: [sw-l], slow_receivers: [{hosts: r10, rate: 40 Gb/s}]}
faults: {stuck_wait: [l02/1]}
policy:
  version: 1
  tenants:
    storage: {min: 60%, sl: 1, members: [l01, r01]}
    batch:   {sl: 2, members: ["l[02-04]", "r[02-04]"]}
    backup:  {sl: 3, members: [r10, r11]}
flows:
  - {tenant: storage, from: l01, to: r01}
  - {tenant: batch, from: "l[02-04]", to: "r[02-04]", sl: 1}
  - {tenant: backup, from: r11, to: r10, sl: 0}
EOF
lab_up faults.yaml --bare
lab start opensm
# By default the daemon would clear the stuck counter itself.
echo "clear_wait_counters: false" >ibshared.yaml
background ibshared.log ibsim-run ibshared --policy "$lab_dir/policy.yaml" --state-dir state --config ibshared.yaml
daemon=$!

# says CONDITION COMMAND...: on the command's JSON
says() { { ibshare "${@:2}" --json || true; } | tee answer.log | jq -e "$1" >/dev/null; }
finds() { says "any(.findings[]; .id == \"$1\" and (.what | contains(\"$2\")) and .remedy != \"\")" "${@:3}"; }
# exits CODE COMMAND...
exits() {
  local status=0
  ibshare "${@:2}" >out.log 2>&1 || status=$?
  ((status == $1))
}

echo "diagnose names each fault, and exits with 1"
wait_for "the broken guarantee" finds guarantee-broken storage diagnose
wait_for "the wrong SL" finds wrong-sl "backup has SL 3 but sends on SL 0" diagnose
wait_for "the slow receiver" finds slow-receiver r10 diagnose
wait_for "the stuck counter" finds stuck-counter l02 diagnose
wait_for "the switch without CC" finds switch-without-cc sw-l diagnose
wait_for "exit code 1" exits 1 diagnose
grep -q '^-E- storage wants more' out.log || fail "there is no -E- line"
grep -qE '^-I- Guarantees +[0-9]+ +1$' out.log || fail "the summary does not count the error"

echo "Drift"
wait_for "every port to be written" says '.state == "in-sync"' status
! finds drift "" diagnose || fail "drift was found before there was any"
sim ibccconfig CACongestionSetting "$(lid_of r20)" 1 0xffff 100 1 0 1 >/dev/null
wait_for "the drift" finds drift r20 diagnose

echo "explain, congestion and top"
wait_for "the bottleneck" says '(.path.hops | map(.contended)) == [false, true, false] and
  (.bottleneck.causes | sort) == ["batch", "storage"] and .path.partitions == ["0x7fff"]' explain storage
wait_for "the idle direction" finds no-contention "on this path" explain storage --from r01 --to l01/mlx5_0
exits 2 explain storag || fail "an unknown tenant was accepted"
exits 2 explain storage --from nowhere || fail "an unknown host was accepted"
wait_for "the tree" says 'any(.trees[]; .kind == "slow-receiver" and .root.behind.name == "r10 mlx5_0")' congestion
wait_for "top" says '.tenants[0] | .name == "storage" and .condition == "under-guarantee" and .guarantee_gbps == 60' top
[[ $(ibshare top --count 2 --interval 100ms --json | wc -l) == 2 ]] || fail "top did not give two frames"
(($(COLUMNS=40 ibshare top | wc -L) <= 40)) || fail "top is wider than its window"
on_terminal() { TERM=xterm script -qec "$1" /dev/null </dev/null >terminal.txt; }
on_terminal 'env -u NO_COLOR ibshare top --count 1'
grep -q $'\e\\[1m' terminal.txt || fail "no colour on a terminal"
on_terminal 'NO_COLOR=1 ibshare top --count 1'
! grep -q $'\e' terminal.txt || fail "colour under NO_COLOR"

echo "The hostile description stays text"
ibshare report --html report.html
ibshare plan --topology hostile.topo --policy "$lab_dir/policy.yaml" --html plan.html >plan.txt
for page in report.html plan.html; do
  grep -q 'sw-l &lt;script&gt;&apos;' "$page" || fail "$page does not name the switch"
  ! grep -qE '<script|src=|href=' "$page" || fail "$page runs or loads something"
done
grep -q 'class=rate' report.html || fail "the report has no chart"
says '.tenants[0].history | length > 0' report || fail "the report has no history"
for command in diagnose "explain storage" congestion top metrics; do
  # shellcheck disable=SC2086
  ibshare $command >"$command.txt" || [[ $command == diagnose ]]
  grep -qF 'sw-l <script>' "$command.txt" || fail "$command does not name the switch"
  ! LC_ALL=C grep -qP '\x1b|\xc2\x9b' "$command.txt" report.html plan.html || fail "$command prints an escape code"
done
promtool check metrics <metrics.txt

echo "The error goes with its cause"
lab pause batch
wait_for "exit code 0" exits 0 diagnose
lab stop opensm
wait_for "the missing plugin" finds no-plugin OpenSM diagnose
exits 1 diagnose || fail "a missing subnet manager is no error"
kill "$daemon"
wait "$daemon"
exits 3 diagnose || fail "a missing daemon is not exit code 3"
