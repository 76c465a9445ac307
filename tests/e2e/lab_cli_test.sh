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
