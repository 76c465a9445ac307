#!/usr/bin/env bash
# The transport suite and discovery through libibumad, on stock ibsim beside a stock OpenSM.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

ibshare fat-tree --levels 2 --radix 4 >fabric.topo
guid_of() { sed -n "s/^Ca.*\"H-\([0-9a-f]*\)\".*\"$1 .*/\1/p" fabric.topo; }
printf 'Default=0x7fff : ALL=full;\nblue=0x0a : 0x%x=full;\n' $((0x$(guid_of node002) + 1)) >partitions.conf
export IBSIM_SOCKNAME=ibshare-mad-$$ OSM_CACHE_DIR=$scratch OSM_TMP_DIR=$scratch IBSHARE_TEST_IBSIM=$scratch
SIM_HOST=H-$(guid_of node001)
export SIM_HOST

mkfifo console
ibsim -s fabric.topo <>console >ibsim.log 2>&1 &
started+=($!)
wait_for "ibsim" grep -q "$IBSIM_SOCKNAME:ctl" /proc/net/unix
background opensm-output.log ibsim-run opensm -F /dev/null -Q -P partitions.conf -d2 -f "$scratch/opensm.log"
opensm=$!
wait_for "the subnet" grep -qs 'SUBNET UP' opensm.log

# Discovery comes last, because it pulls a cable.
ibsim-run "$build/tests/bin/devices_test" --gtest_filter='Ibsim/*'
ibsim-run "$build/tests/bin/devices_test" --gtest_filter='Ibsim.*'
! gone "$opensm" || fail "OpenSM did not survive"
