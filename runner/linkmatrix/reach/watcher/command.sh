# shellcheck shell=bash disable=SC2034
# Reads the command line of a compiler, linker or archiver that the watcher holds.

PROBE='[ /]conftest[^ /]* |cmTC_|CompilerId\.|/meson-private/|\.sconf_temp/'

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
# `stage` is where the tool stops: preprocess, compile or link. `probe` is set for a trial of
# configure's, which compiles nothing of the product.
sort_words() {
  local language=none
  sources=() objects=() options=() include_path=() library_path=() libraries=()
  output='' stage=link
  [[ " ${words[*]} " =~ $PROBE ]] && probe=1 || probe=''
  set -- "${words[@]}"
  while (($#)); do
    [[ $1 != -[ILlox] ]] || set -- "$1${2-}" "${@:3}"
    case $1 in
      -E | -M | -MM | -\#\#\# | --dryrun | -dryrun) stage=preprocess; return ;;
      -c | -S | -fsyntax-only) stage=compile ;;
      --output) output=$2; shift ;;
      --output=*) output=${1#*=} ;;
      -o*) output=${1#-o} ;;
      -M[FTQJ] | -aux-info | --serialize-diagnostics | -serialize-diagnostics) shift ;;
      -M[FTQJ]* | -M[DPG] | -MMD | -Wp,-M* | -save-temps* | --save-temps* | -ftime-trace* | -P) ;;
      -Xclang) [[ $2 == -emit-pch ]] || options+=("$1" "$2"); shift ;;
      -include | -imacros | -isystem | -iquote | -[DU]) options+=("$1" "$2"); shift ;;
      -Wl,*) add_linker_inputs "$1"; options+=("$1") ;;
      -I*) include_path+=("${1#-I}") options+=("$1") ;;
      -L*) library_path+=("${1#-L}") ;;
      -l*) libraries+=("${1#-l}") options+=("$1") ;;
      -x*) language=${1#-x} options+=("$1") ;;
      -*) options+=("$1") ;;
      *.o | *.obj | *.lo | *.os | *.a) objects+=("$1") ;;
      *) if is_source "$1" "$language"; then sources+=("$1"); else options+=("$1"); fi ;;
    esac
    shift
  done
}

add_linker_inputs() {
  local parts part
  IFS=, read -r -a parts <<<"$1"
  for part in "${parts[@]:1}"; do
    case $part in
      -L?*) library_path+=("${part#-L}") ;;
      -l?*) libraries+=("${part#-l}") ;;
      [^-]*.[ao]) objects+=("$part") ;;
    esac
  done
}

is_source() {
  [[ -f $1 ]] || return
  case ${1,,} in
    *.c | *.cc | *.cp | *.cpp | *.cxx | *.c++ | *.cppm | *.ixx | *.cu | *.hip) ;;
    *.i | *.ii | *.s | *.sx) ;;
    *.h | *.hh | *.hpp | *.hxx | *.f | *.for | *.ftn | *.fpp | *.f[0-9][0-9] | *.cuf) ;;
    *.so | *.so.*) return 1 ;;
    *) [[ $2 != none ]] ;;
  esac
}
