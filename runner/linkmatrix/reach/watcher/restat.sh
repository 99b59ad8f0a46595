#!/bin/bash
# restat.sh: as a make starts, gives back its old time to each generated file that has been made
# again with the same bytes. Otherwise make would compile again all that includes it.
# A line of the file `restat` has a digest and a path in $SRC.

list=${BASH_SOURCE[0]%/*/*}/restat
left=()
while read -r digest path; do
  if [[ -f $path && $(sha256sum <"$path") == "$digest"* ]]; then
    touch -d "@$SOURCE_DATE_EPOCH" -- "$path"
  else
    left+=("$digest $path")
  fi
done <"$list"
if ((${#left[@]})); then printf '%s\n' "${left[@]}" >"$list"; else rm "$list"; fi
