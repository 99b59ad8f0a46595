#!/bin/bash
# start.sh COMMAND...: runs the command under the watcher, or else plainly, and notes why.
# The watcher is compiled here, since only the job's own image knows its processor and C library.

tools=${BASH_SOURCE[0]%/*}
folder=${tools%/*}

compile_with() {
  CCACHE_DISABLE=1 "$1" -x c "$tools/watch.c" -o "$folder/watch" && "$folder/watch"
} >/dev/null 2>&1 </dev/null

compile() {
  local compiler
  for compiler in cc gcc clang; do
    compile_with $compiler && return
  done
  for compiler in $(compgen -c | grep -E '(^|-)(cc|gcc|clang|icx|nvc)(-[0-9.]+)?$'); do
    compile_with "$compiler" && return
  done
  return 1
}

if ! hash awk stat realpath cp xargs 2>/dev/null; then
  echo "it lacks awk, xargs or GNU coreutils" >"$folder/unwatched"
elif ! compile; then
  echo "it has no C compiler on PATH for its own processor" >"$folder/unwatched"
else
  exec "$folder/watch" "$BASH" "$folder" "$@"
fi
exec "$@"
