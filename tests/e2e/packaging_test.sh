#!/usr/bin/env bash
# What `cmake --install` ships: the units, the manual pages, the completion and the plugin's symbols.
# scripts/check-packages does the slow rest.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

prefix=$scratch/prefix
cmake --install "$build" --prefix "$prefix" >install.txt
if grep ': /' install.txt | grep -vF ": $prefix/"; then fail "something was installed outside the prefix"; fi
PATH=$prefix/bin:$PATH

grep -qx "Version: *$(ibshare --version | cut -d' ' -f2)" "$source_dir/packaging/rpm/ibshare.spec" ||
  fail "the RPM spec has another version"

echo "The units are valid and hardened, and the template differs only in its paths"
units=$prefix/lib/systemd/system
grep -q "^ExecStart=$prefix/bin/ibshared " "$units/ibshared.service" || fail "the unit does not follow the prefix"
for unit in ibshared.service ibshared@fabric2.service; do
  systemd-analyze verify --man=no "$units/$unit" 2>verify.log
  if grep ibshared verify.log; then fail "systemd has a complaint about $unit"; fi
  # The threshold is in tenths.
  systemd-analyze security --offline=true --threshold=30 "$units/$unit" | tail -n 1
done
settings() { sed -E '/^(#|Description|Environment|RuntimeDirectoryPreserve)/d; s|/%i||g' "$1"; }
diff <(settings "$units/ibshared.service") <(settings "$units/ibshared@.service")

echo "The manual pages cover every command, flag and policy key"
page() { zcat "$prefix"/share/man/man?/"$1".?.gz | groff -man -ww -Tascii -P-cbou -rLL=400n 2>>groff.log; }
# shellcheck source=packaging/completion.bash
source "$prefix/share/bash-completion/completions/ibshare"
covered=0
check_page() {
  local help word text=$manual
  help=$("$@" --help)
  (($# == 1)) || text=$(sed -n "/^   $*\$/,/^   [a-z]/p" <<<"$manual")
  [[ -n $text ]] || fail "the manual lacks '$*'"
  while read -r word; do
    grep -qe "$word" <<<"$text" || fail "the manual lacks '$* $word'"
    ((++covered))
  done < <(grep -oE '^  (-.,)?--[a-z0-9-]+' <<<"$help" | grep -oe '--.*' | grep -vxe --help)
  for word in $(_ibshare_commands <<<"$help"); do check_page "$@" "$word"; done
}
for program in ibshare ibshared ibshare-lab ibshare-kube; do
  manual=$(page "$program")
  check_page "$program"
done
((covered > 50)) || fail "only $covered flags were found in the help texts"

manual=$(page ibshare-policy)
# The reader's own lists of the keys that it allows.
keys=$(cat "$source_dir"/daemon/policy/*.cpp | tr -d '\n' | grep -oE '\{"(version|members)", +"[a-z_", ]*"\}' | tr -d '{}",')
[[ $keys == *min_per_port* && $keys == *reserved_sls* ]] || fail "cannot find the policy reader's keys"
for key in $keys; do grep -qE "^ {7}$key( |$)" <<<"$manual" || fail "the manual lacks the policy key $key"; done
sed -n '/^EXAMPLE/,/^SEE ALSO/s/^       //p' <<<"$manual" >example.yaml
ibshare check example.yaml >/dev/null
ibshare check "$prefix/share/doc/ibshare/examples/policy.yaml" >/dev/null
[[ ! -s groff.log ]] || fail "groff has warnings"

echo "Completion knows commands, flags and their choices"
completes() {
  read -ra COMP_WORDS <<<"$1"
  COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
  _ibshare "${COMP_WORDS[0]}"
  [[ ${COMPREPLY[*]} == "$2" ]] || fail "'$1' completes to '${COMPREPLY[*]}'"
}
completes "ibshare sta" status
completes "ibshare tenant r" remove
completes "ibshare apply policy.yaml --dr" --dry-run
completes "ibshared --cc o" off
completes "ibshare-lab run x --control res" reservation

echo "The plugin exports one symbol, and brings no parser into OpenSM"
plugin=$(find "$prefix" -name libibshare_osm.so)
symbols=$(nm -D --defined-only --format=just-symbols "$plugin")
[[ $symbols == osm_event_plugin ]] || fail "the plugin exports: $symbols"
! ldd "$plugin" | grep -E 'libicu|libyaml' || fail "the plugin needs that library"
