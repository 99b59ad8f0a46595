#!/bin/bash
# record.sh PID STATUS NUMBER: notes in steps/NUMBER what the held tool read and wrote.
# A compiler is run again to preprocess only, which shows the lines that it went on to compile.
#
# A line of a step is a keyword and its values, with tabs between:
#   output PATH; source PATH; object PATH; notes COPY PATH; drops MACRO...; failed; unreadable
#   file COPY PATH REAL-PATH LINES EMPTIED-LINES UNITS

# shellcheck disable=SC2154 # command.sh sets them
tools=${BASH_SOURCE[0]%/*}
folder=${tools%/*}
pid=$1 status=$2 number=$3
# shellcheck source=/dev/null
source "$tools/command.sh"
# shellcheck source=/dev/null
source "$tools/preprocess.sh"

say() {
  local IFS=$'\t'
  printf '%s\n' "$*"
}

absolute() {
  if [[ $2 == /* ]]; then say "$1" "$2"; else say "$1" "$PWD/$2"; fi
}

# Keeps one copy of each version of each file that lines.awk names.
say_files() {
  local paths=() lines=() copies real path rest n
  while IFS=$'\t' read -r path rest; do
    if [[ $path == '<'* ]]; then
      say "${path#<}" ${rest:+"$rest"}
      continue
    fi
    printf -v path %b "${path//'\"'/'"'}"
    [[ -f $path ]] || continue
    [[ $path == /* ]] || path=$PWD/$path
    paths+=("$path") lines+=("$rest")
  done
  ((${#paths[@]})) || return
  mapfile -t copies < <(stat -L -c '%d-%i-%s-%z' "${paths[@]}")
  mapfile -t real < <(realpath "${paths[@]}")
  if ((${#copies[@]} != ${#paths[@]} || ${#real[@]} != ${#paths[@]})); then
    say unreadable
    return
  fi
  for n in "${!paths[@]}"; do
    [[ -e $folder/files/${copies[n]} ]] || cp "${paths[n]}" "$folder/files/${copies[n]}"
    printf 'file\t%s\t%s\t%s\t%s\n' "${copies[n]}" "${paths[n]}" "${real[n]}" "${lines[n]}"
  done
}

say_compiled() {
  local source reader=(preprocessed the_tool) search
  [[ $name != nvcc ]] || reader=(preprocessed_by_nvcc)
  printf -v search '%s:' "${include_path[@]}"
  for source in "${sources[@]}"; do absolute source "$source"; done
  "${reader[@]}" |
    LC_ALL=C SEARCH=$search. OURS=$(<"$folder/ours") awk -f "$tools/lines.awk" |
    say_files
}

# What gcov needs to read the counters. The name depends on the compiler's version.
say_notes() {
  local source stem notes
  for source in "${sources[@]}"; do
    stem=${source##*/} stem=${stem%.*}
    for notes in "${output:-a}-$stem.gcno" "${output%.*}.gcno" "$stem.gcno"; do
      [[ -f $notes ]] || continue
      cp "$notes" "$folder/files/$number-$stem" && absolute $'notes\t'"$number-$stem" "$notes"
      break
    done
  done
}

# A shared library is no object: what links it has no copy that could grow stale.
say_objects() {
  local object library place
  for object in "${objects[@]}"; do absolute object "$object"; done
  for library in "${libraries[@]}"; do
    for place in "${library_path[@]}"; do
      object=$place/lib$library.a
      [[ $library != :* ]] || object=$place/${library#:}
      [[ ! -f $object ]] || absolute object "$object"
    done
  done
}

read_command "$pid"
sort_words
[[ ! $probe && $stage != preprocess ]] || exit 0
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
