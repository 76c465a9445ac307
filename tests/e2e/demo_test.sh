#!/usr/bin/env bash
# scripts/demo shows 4:2:1 taking hold, ends by itself, and cleans up.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

mkdir tmp
demo() { TMPDIR=$scratch/tmp IBSHARE_BUILD_DIR=$build "$source_dir/scripts/demo" "$@" | tee demo.log; }

# rates_shown SECTION CONDITION: on that section's rates, highest first
rates_shown() {
  sed -n "/$1:/,/^$/p" demo.log | awk '$3 == "Gb/s" { print $2 }' | jq -se "$2" >/dev/null ||
    fail "$1: not $2"
}
four_two_one='(.[0] / .[1] | . > 1.8 and . < 2.2) and (.[1] / .[2] | . > 1.8 and . < 2.2)'

demo
rates_shown Before '.[0] > 65 and .[2] < 9'
rates_shown After "$four_two_one and add > 95"
grep -A1 After: demo.log | grep -q gold || fail "gold does not lead"

if [[ -d $source_dir/../shared/real ]]; then
  demo "$scenarios/real-cluster.yaml"
  rates_shown After "$four_two_one and add > 30"
  grep -A1 After: demo.log | grep -q physics || fail "physics does not lead"
else
  echo "SKIP: the real cluster's topology is not beside the checkout"
fi
[[ -z $(ls -A tmp) ]] || fail "the demo left $(ls -A tmp)"
