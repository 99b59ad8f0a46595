# shellcheck shell=bash disable=SC2034
# Reads the command line of a compiler, linker or archiver that the watcher holds.

# Sets `launcher`, the words that start the tool; `name`, the tool's own; and `words`, the rest.
read_command() {
  local word
  cd -P "/proc/$1/cwd" || exit
  words=()
  while IFS= read -r -d '' word; do add_word "$word"; done <"/proc/$1/cmdline"
  launcher=()
  name=ccache
  while [[ $name == *ccache && ${#words[@]} != 0 ]]; do
    launcher+=("${words[0]}")
    name=${words[0]##*/}
    words=("${words[@]:1}")
  done
}

add_word() {
  local word
  if [[ $1 == @* && -f ${1#@} ]]; then
    while IFS= read -r -d '' word; do add_word "$word"; done < <(xargs -r printf '%s\0' <"${1#@}")
  else
    words+=("$1")
  fi
}

# Sorts `words` into `sources`, `objects`, `output`, and the `options` that write no file.
# `stage` is where the tool stops: probe, preprocess, compile or link.
sort_words() {
  local language=none
  sources=() objects=() options=() output='' stage=link
  set -- "${words[@]}"
  while (($#)); do
    case $1 in
      conftest* | */conftest[./]* | *cmTC_* | CMake*CompilerId.* | */meson-private/*) stage=probe; return ;;
      -E | -M | -MM | -\#\#\# | --dryrun | -dryrun) stage=preprocess; return ;;
      -c | -S | -fsyntax-only) stage=compile ;;
      -o | --output) output=$2; shift; [[ $output != conftest* && $output != *cmTC_* ]] || { stage=probe; return; } ;;
      --output=*) output=${1#*=} ;;
      -o*) output=${1#-o} ;;
      -M[FTQJ] | -aux-info | --serialize-diagnostics | -serialize-diagnostics) shift ;;
      -M[FTQJ]* | -M[DPG] | -MMD | -Wp,-M* | -save-temps* | --save-temps* | -ftime-trace* | -P) ;;
      -Xclang) [[ $2 == -emit-pch ]] || options+=("$1" "$2"); shift ;;
      -include | -imacros | -isystem | -iquote | -[IDUL]) options+=("$1" "$2"); shift ;;
      -x) language=$2; options+=("$1" "$2"); shift ;;
      -x?*) language=${1#-x}; options+=("$1") ;;
      -*) options+=("$1") ;;
      *.o | *.obj | *.lo | *.os | *.a) objects+=("$1") ;;
      *) if is_source "$1" "$language"; then sources+=("$1"); else options+=("$1"); fi ;;
    esac
    shift
  done
}

is_source() {
  [[ -f $1 ]] || return
  case ${1,,} in
    *.c | *.cc | *.cp | *.cpp | *.cxx | *.c++ | *.cppm | *.cu | *.hip | *.i | *.ii | *.s | *.sx) ;;
    *.h | *.hh | *.hpp | *.hxx | *.f | *.for | *.ftn | *.fpp | *.f[0-9][0-9] | *.cuf) ;;
    *.so | *.so.*) return 1 ;;
    *) [[ $2 != none ]] ;;
  esac
}
