#!/usr/bin/env bash
# Usage: run_scenario.sh BUILD_DIR SCENARIO EXIT_CODE [FLAG...]
# Passes if `ibshare-lab run` exits with that code. Skips a scenario whose topology is an operator's file
# that is not beside this checkout.
set -euo pipefail
build=$1 scenario=$2 expected=$3
shift 3

topology=$(sed -n 's/^topology: *//p' "$scenario")
if [[ $topology == */shared/real/* && ! -f $(dirname "$scenario")/$topology ]]; then
  echo "skipped: $topology is not here"
  exit 77
fi
status=0
"$build/bin/ibshare-lab" run "$scenario" "$@" || status=$?
((status == expected))
