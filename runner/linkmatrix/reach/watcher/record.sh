#!/bin/bash
# record.sh PID STATUS NUMBER: notes in steps/NUMBER what the held tool read and wrote.
# A compiler is run again to preprocess only, which shows the lines that it went on to compile.
#
# A line of a step is a keyword and its values, with tabs between:
#   output PATH; source PATH; object PATH; notes FILE; failed; unreadable
#   file COPY PATH REAL-PATH LINES EMPTIED-LINES

# shellcheck disable=SC2154 # command.sh sets them
tools=${BASH_SOURCE[0]%/*}
folder=${tools%/*}
pid=$1 status=$2 number=$3
# shellcheck source=/dev/null
source "$tools/command.sh"

say() {
  local IFS=$'\t'
  printf '%s\n' "$*"
}

absolute() {
  if [[ $2 == /* ]]; then say "$1" "$2"; else say "$1" "$PWD/$2"; fi
}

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
  [[ " ${options[*]} " =~ \ -(cpp|fpp|Mpreprocess|x\ ?f[0-9]+-cpp-input)\  ]] && return 1
  [[ $1 =~ \.(i|ii|s|f|for|ftn|f[0-9][0-9]|cuf)$ ]]
}

# preprocessed COMPILER...: all of `sources`, as the compiler's later stages saw them.
preprocessed() {
  local source
  for source in "${sources[@]}"; do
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

# Keeps one copy of each version of each file that lines.awk names.
say_files() {
  local paths=() lines=() copies real path rest index
  while IFS=$'\t' read -r path rest; do
    [[ $rest ]] || say unreadable
    [[ -f $path ]] || continue
    [[ $path == /* ]] || path=$PWD/$path
    paths+=("$path") lines+=("$rest")
  done
  ((${#paths[@]})) || return
  mapfile -t copies < <(stat -L -c '%d-%i-%s-%z' "${paths[@]}")
  mapfile -t real < <(realpath "${paths[@]}")
  [[ ${#copies[@]} == "${#paths[@]}" && ${#real[@]} == "${#paths[@]}" ]] || { say unreadable; return; }
  for index in "${!paths[@]}"; do
    local copy=$folder/files/${copies[index]}
    [[ -e $copy ]] || cp "${paths[index]}" "$copy"
    printf 'file\t%s\t%s\t%s\t%s\n' "${copies[index]}" "${paths[index]}" "${real[index]}" "${lines[index]}"
  done
}

say_compiled() {
  local source reader=(preprocessed the_tool) search=$PWD option previous=''
  [[ $name != nvcc ]] || reader=(preprocessed_by_nvcc)
  for option in "${options[@]}"; do
    if [[ $previous == -I ]]; then search+=:$option; elif [[ $option == -I?* ]]; then search+=:${option#-I}; fi
    previous=$option
  done
  for source in "${sources[@]}"; do absolute source "$source"; done
  "${reader[@]}" | LC_ALL=C SEARCH=$search OURS=$(<"$folder/ours") awk -f "$tools/lines.awk" | say_files
}

# What gcov needs to read the counters. The name depends on the compiler's version.
say_notes() {
  local source stem notes
  for source in "${sources[@]}"; do
    stem=${source##*/} stem=${stem%.*}
    for notes in "${output:-a}-$stem.gcno" "${output%.*}.gcno" "$stem.gcno"; do
      [[ -f $notes ]] || continue
      cp "$notes" "$folder/files/$number-${notes##*/}" && say notes "$number-${notes##*/}"
      break
    done
  done
}

# A shared library is left out: what links it has no copy that could grow stale.
say_objects() {
  local object option previous='' places=() place
  for object in "${objects[@]}"; do absolute object "$object"; done
  for option in "${options[@]}"; do
    if [[ $previous == -L ]]; then places+=("$option"); elif [[ $option == -L?* ]]; then places+=("${option#-L}"); fi
    previous=$option
  done
  for option in "${options[@]}"; do
    [[ $option == -l?* ]] || continue
    for place in "${places[@]}"; do
      object=$place/lib${option#-l}.a
      [[ ! -f $object || -f ${object%.a}.so ]] || absolute object "$object"
    done
  done
}

read_command "$pid"
sort_words
[[ $stage != probe && $stage != preprocess ]] || exit 0
if [[ $name =~ (^|-)ar(-[0-9.]+)?$ ]]; then
  [[ ${words[0]} == *[rq]* && ${#objects[@]} -gt 1 ]] || exit 0
  output=${objects[0]} objects=("${objects[@]:1}") sources=()
fi
((${#sources[@]} + ${#objects[@]})) || exit 0
if [[ -z $output && $stage == compile ]]; then
  output=${sources[0]##*/} output=${output%.*}.o
fi
{
  absolute output "${output:-a.out}"
  ((status == 0)) || say failed
  say_objects
  if ((${#sources[@]})); then
    say_compiled
    [[ ! -e $folder/coverage ]] || say_notes
  fi
} >"$folder/steps/$number"
