#!/usr/bin/env bash
# The check of shares that the other tests rely on, against made-up series of rates.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

# In place of the lab and the clock: each reading takes the next rate of the series.
lab() { head -n 1 series | jq -c '{gold: .}' && sed -i 1d series; }
sleep() { :; }

# judge RATE...: for a target of 57, with four windows to settle. The first reading only opens a window.
judge() {
  printf '%s\n' 0 "$@" >series
  (settling=4 rates_settle gold '.gold | within(54; 60)') >verdict.log 2>&1
}
accepted() { judge "${@:2}" || fail "$1 was refused"; }
refused() {
  ! judge "${@:2}" || fail "$1 was accepted"
  [[ -s series ]] || fail "$1 was refused only because the series ended"
}

accepted "a steady rate" 57 57 57
accepted "an overshoot that settles in the last window allowed" 8 57 70 62 58 57 56
refused "a rate that settles one window too late" 8 20 30 40 50 57 57 57
refused "a rate that passes through the target" 40 55 59 70 80 80 80 80
refused "a swing around the target" 57 75 57 39 57 75 57 39 57
refused "a dip in every third window" 57 57 20 57 57 20 57 57 20
refused "a lab that reports no rate" null null null null null null
