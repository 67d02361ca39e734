# shellcheck shell=bash
# Installing what a command needs. Names are those of Debian and Ubuntu.

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "sudo is missing, so run this as root and try again: $*"
    fi
}

is_installed() {
    local name=${1%:*} architecture=${1#*:} states
    [[ $1 == *:* ]] || architecture=$(dpkg --print-architecture)
    states=$(dpkg-query --show --showformat='<${db:Status-Status}>' \
        "$name:$architecture" "$name:all" 2>/dev/null) || true
    [[ $states == *"<installed>"* ]]
}

# need_packages PACKAGE...: installs those that are missing. On other systems it names them all.
# A name may carry a foreign architecture, as in libcmocka-dev:arm64.
need_packages() {
    if ! have apt-get || ! have dpkg-query; then
        echo "This needs your system's equivalents of these Debian packages: $*" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    say "Installing ${missing[*]}" >&2
    for package in "${missing[@]}"; do
        [[ $package != *:* ]] || as_root dpkg --add-architecture "${package#*:}"
    done
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    # One unreachable source fails the update, though the others may have all that is needed.
    as_root "${apt[@]}" update >&2 || true
    quietly as_root "${apt[@]}" install --yes --no-install-recommends --no-remove "${missing[@]}" ||
        die "could not install ${missing[*]}"
}

# need_package_lists LIST...: need_packages for everything in scripts/packages/LIST.txt.
need_package_lists() {
    local list packages=()
    for list in "$@"; do
        [[ -f $ROOT/scripts/packages/$list.txt ]] || die "there is no package list named $list"
        mapfile -t -O "${#packages[@]}" packages \
            < <(sed 's/ *#.*//; /^$/d' "$ROOT/scripts/packages/$list.txt")
    done
    need_packages "${packages[@]}"
}
