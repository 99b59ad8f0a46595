# shellcheck shell=bash disable=SC2154
# Has the held compiler, $pid, preprocess its sources again. command.sh has sorted its words.

# as_the_tool COMMAND...: in the tool's own environment, but with no cache and no side files.
as_the_tool() (
  local pair
  # shellcheck disable=SC2046,SC2163
  export -n $(compgen -e)
  # shellcheck disable=SC2163
  while IFS= read -r -d '' pair; do export "$pair"; done <"/proc/$pid/environ"
  export CCACHE_DISABLE=1
  unset DEPENDENCIES_OUTPUT SUNPRO_DEPENDENCIES
  "$@"
)

the_tool() {
  exec -a "${launcher[0]}" "$(readlink "/proc/$pid/exe")" "${launcher[@]:1}" "$@"
}

is_preprocessed() {
  [[ " ${options[*]} " == *" -fpreprocessed "* || " ${options[*]} " == *" -nocpp "* ]] && return
  [[ " ${options[*]} " =~ \ -(cpp|fpp|Mpreprocess|xf[0-9]+-cpp-input)\  ]] && return 1
  [[ $1 =~ \.(i|ii|s|f|for|ftn|f[0-9][0-9]|cuf)$ ]]
}

# preprocessed COMPILER...: all of `sources`, as the compiler's later stages saw them.
preprocessed() {
  local source
  for source in "${sources[@]}"; do
    printf '\n# unit\n'
    if is_preprocessed "$source"; then
      printf '# 1 "%s"\n%s\n' "$source" "$(<"$source")"
    else
      as_the_tool "$@" "${options[@]}" -E -dD -dI -w "$source" || printf '\n# unreadable\n'
    fi
  done
}

# nvcc preprocesses once for the host and once for each architecture, and tells how.
preprocessed_by_nvcc() {
  local line
  while IFS= read -r line; do
    [[ $line == '#$ '*' -'[Ec]' '* ]] || continue
    line=${line/ -E / }
    eval "words=(${line#'#$ '})"
    local compiler=${words[0]}
    words=("${words[@]:1}")
    sort_words
    preprocessed "$compiler"
  done < <(as_the_tool the_tool "${words[@]}" --dryrun 2>&1)
}
