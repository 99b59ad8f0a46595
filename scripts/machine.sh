# shellcheck shell=bash
# Shared by the set-up scripts. They speak on standard error, since the output is the command's.

say() { printf '%s: %s\n' "${speaker:-bootstrap}" "$1" >&2; }

# fail MESSAGE [STATUS]: 3 is linkmatrix's status for a fault of the infrastructure.
fail() {
  say "$1"
  exit "${2:-3}"
}

has() { command -v -- "$1" >/dev/null; }

can_install() { [[ $EUID == 0 && -f /etc/debian_version ]] && has apt-get; }

# In a subshell, whose end releases the lock: `apt-get update` does not wait for another.
install_packages() (
  say "installing $*"
  exec 9</etc/debian_version
  flock 9
  # SYSTEMD_OFFLINE keeps a package from starting its system-wide service.
  export DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1
  apt=(apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 -o Acquire::Retries=3)
  # One dead third-party source is no reason to give up.
  "${apt[@]}" update >/dev/null </dev/null 9<&- || true
  "${apt[@]}" install --yes --no-install-recommends "$@" >/dev/null </dev/null 9<&- ||
    fail "apt-get could not install $*"
)
