#!/bin/bash
# coverage-flags.sh PID: prints the arguments to add to a compiler, each ended by a zero byte.
# The file `coverage` says `compile`, or `link` in a job that only uses instrumented libraries.

# shellcheck disable=SC2154 # command.sh sets them
tools=${BASH_SOURCE[0]%/*}
# shellcheck source=/dev/null
source "$tools/command.sh"

read_command "$1"
sort_words
[[ $stage != preprocess ]] && ((${#sources[@]} + ${#objects[@]} + ${#libraries[@]})) || exit 0
if [[ $(<"${tools%/*}/coverage") == compile ]]; then
  [[ ! $probe ]] || exit 0  # so that head is configured as base was
else
  [[ $stage == link ]] || exit 0
fi

if [[ $name == nvcc ]]; then
  printf '%s\0' --compiler-options=--coverage
  exit
fi
program=$(readlink "/proc/$1/exe")
[[ $program != *ccache ]] || program=$name
[[ $program =~ (^|[/-])(cc|gcc|g\+\+|c\+\+|gfortran|clang(\+\+)?)(-[0-9.]+)?$ ]] || exit 0
# Device code has no runtime for the counters.
[[ ! " ${words[*]} " =~ \ -x\ ?(hip|cuda)\ |\.(hip|cu)\ |\ -fsycl\  ]] || exit 0

flags=(--coverage)
# Threads that race for a counter can make gcov take a line for run that was not.
((${#sources[@]} == 0)) || flags+=(-fprofile-update=prefer-atomic)
if [[ $stage == link ]]; then
  flags+=('-Wl,--exclude-libs,libgcov.a')
  # libtool links C++ in this way.
  [[ " ${options[*]} " != *" -nostdlib "* || $program == *clang* ]] || flags+=(-lgcov -lc)
fi
printf '%s\0' "${flags[@]}"
