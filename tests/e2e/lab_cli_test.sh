#!/usr/bin/env bash
# ibshare-lab's output and exit codes in virtual time.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

# exits CODE ARGUMENT...: with its output in out.txt
exits() {
  local status=0
  ibshare-lab "${@:2}" >out.txt 2>err.txt || status=$?
  ((status == $1)) || fail "ibshare-lab ${*:2} gave $status, not $1: $(cat err.txt)"
}
printed() { jq -e "$1" out.txt >/dev/null || fail "not $1 in $(cat out.txt)"; }

exits 0 run "$scenarios/weights-lanes.yaml" --json
printed '.period_s == 0.02 and (.series.gold | length == 10 and all(. > 54)) and .passed'
exits 1 run "$scenarios/weights-lanes.yaml" --control none
exits 1 run "$scenarios/weights-cc.yaml" --control none
exits 2 run missing.yaml
exits 2 run "$scenarios/cap.yaml" --control magic

echo "With on-off tenants, IBShare carries 1.5 times what reservation does, and keeps the guarantee"
exits 0 compare "$source_dir/lab/scenarios/on-off.yaml" --only ibshare,reservation --json
printed 'map_values([.series[][]] | add) | .ibshare >= 1.5 * .reservation'
printed '.ibshare.expect | map(select(.name == "storage")) | length > 0 and all(.gbps >= 29.7)'

exits 0 compare "$source_dir/lab/scenarios/incast.yaml" --svg plot.svg
grep -qE 'ibshare +none +reservation +static +fbicm +int +pause' out.txt || fail "$(cat out.txt)"
(($(grep -c '^<g ' plot.svg) == 7)) || fail "the plot does not have seven panels"

echo "try draws traffic for a policy, which may come from a pipe and name partitions"
ibshare fat-tree --levels 2 --radix 4 >fabric.topo
echo "p=0x0a: $(ibshare members 'node00[1-3]' --topology fabric.topo --json | jq -r '[.ports[].guid] | join(", ")');" >partitions.conf
policy() { echo "tenants: {a: {weight: 3, members: 'pkey:0x0a', $1}, b: {members: ['node001', 'node00[4-8]'], $1}}"; }
try=(try --topology fabric.topo --partitions partitions.conf --lanes 4)
exits 0 "${try[@]}" --policy <(policy "") --pattern incast --json --svg try.svg
printed '.patterns[0].tenants | map([.asked_gbps, .managed_gbps] | map(round)) == [[75, 75], [25, 25]]'
printed '.patterns[0].misplaced | .managed < 0.01 and .unmanaged > 0.05'
(($(grep -c "<rect x='230'" try.svg) == 6)) || fail "the plot does not have three bars a tenant"
exits 0 "${try[@]}" --policy <(policy "") --seconds 1
(($(grep -cE '^(ring|all-to-all|incast): ' out.txt) == 3)) || fail "$(cat out.txt)"
exits 1 "${try[@]}" --policy <(policy "min: 60%")
exits 2 "${try[@]}" --policy <(policy "") --pattern tree

echo "On a ring of switches its own routes flow, and a deadlock is not passed off as a result"
for i in {0..4}; do
  printf 'Switch 6 "S-%016d" # "s%d"\n' $((10 + i)) "$i"
  printf '[%d] "S-%016d"[%d] # 4xEDR\n' 5 $((10 + (i + 1) % 5)) 6 6 $((10 + (i + 4) % 5)) 5
  for h in {1..4}; do printf '[%d] "H-%016d"[1] # 4xEDR\n' "$h" "$((i + 2))${h}0"; done
  for h in {1..4}; do
    host=$((i + 2))$h
    printf 'Ca 1 "H-%016d" # "h%s mlx5_0"\n' "${host}0" "$host"
    printf '[1](%s1) "S-%016d"[%d] # 4xEDR\n' "$host" $((10 + i)) "$h"
  done
done >ring.topo
echo "tenants: {a: {members: 'h?[1-2]'}, b: {members: 'h?[3-4]'}}" >ring.yaml
try=(try --topology ring.topo --policy ring.yaml --lanes 4 --pattern all-to-all --json)
exits 0 "${try[@]}"
printed '.warnings == [] and ([.patterns[0].tenants[] | .managed_gbps, .unmanaged_gbps] | min) > 100'
exits 0 "${try[@]}" --adaptive-routing
printed '.patterns == [] and (.warnings[0] | test("deadlocked"))'
