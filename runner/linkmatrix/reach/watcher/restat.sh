#!/bin/bash
# restat.sh: as a make starts, gives back its old time to each generated file that has been made
# again with the same bytes. Otherwise make would compile again all that includes it.
# A line of the file `restat` has a digest and a path in $SRC. It stays there, since Automake's
# rules make such a file once more when they find it older than config.status.

list=${BASH_SOURCE[0]%/*/*}/restat
[[ -e $list.time ]] || touch -d "@$SOURCE_DATE_EPOCH" "$list.time"
while read -r digest path; do
  if [[ -f $path && $path -nt $list.time && $(sha256sum <"$path") == "$digest"* ]]; then
    touch -r "$list.time" -- "$path"
  fi
done <"$list"
