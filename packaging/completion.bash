# shellcheck shell=bash
# Completion for ibshare, ibshared and ibshare-lab, read from their own --help. zsh can use it after
# `autoload bashcompinit && bashcompinit`.

# The commands that a help text lists.
_ibshare_commands() {
  awk '/^[^ ]/ { listing = /:$/ && !/^(Options|Positionals|Examples?):/ } listing && /^  [a-z]/ { print $1 }'
}

_ibshare() {
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} path=("$1") help typed choices
  help=$("$1" --help 2>/dev/null)
  for typed in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    _ibshare_commands <<<"$help" | grep -qxF -- "$typed" || continue
    path+=("$typed")
    help=$("${path[@]}" --help 2>/dev/null)
  done

  if [[ $word == -* ]]; then
    choices=$(sed -n 's/^  \(-.,\)\{0,1\}\(--[a-z0-9-]*\).*/\2/p' <<<"$help")
  elif [[ $previous == --* ]] && grep -q -- "^  $previous [^ ]" <<<"$help"; then
    # Values written as a|b or {a,b}. Any other is taken for a file.
    choices=$(awk -v option="$previous" '$1 == option && $2 ~ /[|{]/ { sub(/.*\{/, "", $2); gsub(/[|,}]/, " ", $2); print $2 }' <<<"$help")
  elif grep -q '^  TENANT' <<<"$help"; then
    choices=$("$1" status --json 2>/dev/null | jq -r '.tenants[].name' 2>/dev/null | grep -x '[[:alnum:]_./-]*')
  else
    choices=$(_ibshare_commands <<<"$help")
  fi
  # shellcheck disable=SC2207  # zsh has no mapfile, and no choice holds a space
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}

complete -o default -F _ibshare ibshare ibshared ibshare-lab
