# shellcheck shell=bash
# What the scripts behind ./dev share. Sourcing it turns on strict mode and moves to the root.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export CALLER_DIR=$PWD # what relative paths in the arguments start from
JOBS=${JOBS:-$(nproc)}
cd "$ROOT"

# shellcheck source=scripts/lib/packages.sh
source "$ROOT/scripts/lib/packages.sh"
# shellcheck source=scripts/lib/steps.sh
source "$ROOT/scripts/lib/steps.sh"

say() {
    printf '== %s\n' "$*"
}

die() {
    printf 'dev: %s\n' "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output status=0
    output=$("$@" 2>&1) || status=$?
    ((status == 0)) || printf '%s\n' "$output" >&2
    return "$status"
}

# make_scratch: sets SCRATCH to a new folder outside the checkout, which is removed on exit.
make_scratch() {
    SCRATCH=$(mktemp -d "${TMPDIR:-/tmp}/twill.XXXXXX")
    trap 'rm -rf "$SCRATCH"' EXIT
}

# Unpacked and not installed, since the package would start a web server, now and at every boot.
# The program is in nginx on some releases, and in nginx-light on others.
unpack_nginx() ( # in a subshell, whose exit removes the downloads
    local folder=$ROOT/build/bench/nginx package
    [[ ! -x $folder/usr/sbin/nginx ]] && have apt-get || return 0
    say "Unpacking nginx into build/bench/nginx" >&2
    make_scratch
    if ! env --chdir="$SCRATCH" apt-get -qq download nginx nginx-light 2>/dev/null; then
        as_root apt-get -qq update >&2 || true
        quietly env --chdir="$SCRATCH" apt-get -qq download nginx nginx-light ||
            die "could not download nginx"
    fi
    mkdir -p "$folder"
    for package in "$SCRATCH"/*.deb; do
        dpkg-deb --extract "$package" "$folder"
    done
)

# want_nginx: for the HTTP client's tests, which are skipped without it.
want_nginx() {
    have nginx || [[ -x /usr/sbin/nginx ]] || unpack_nginx || true
}

# project_files: prints the path of each of the project's files, ended by NUL. An unpacked source
# archive has no repository to ask.
project_files() {
    local file
    if [[ -e .git ]] && have git; then
        git ls-files -z --cached --others --exclude-standard
    else
        find . \( -path ./build -o -path ./dist -o -path ./.git -o -name __pycache__ \) -prune \
            -o -type f -printf '%P\0'
    fi | sort -zu | while IFS= read -rd '' file; do
        [[ ! -f $file ]] || printf '%s\0' "$file"
    done
}

# alone_in PRESET COMMAND...: steps that run side by side take turns in a build folder.
alone_in() {
    mkdir -p build && flock --close "build/$1.lock" "${@:2}"
}

# configure PRESET [CMAKE_ARGUMENT...]: sets up build/PRESET.
configure() {
    if have ninja; then
        export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
    fi
    quietly alone_in "$1" cmake --preset "$@"
}

# build PRESET [TARGET...]: configures build/PRESET and builds the targets, or everything.
build() {
    local preset=$1
    shift
    configure "$preset" || return
    alone_in "$preset" cmake --build "build/$preset" --parallel "$JOBS" ${1:+--target} "$@"
}

# run_tests PRESET [CTEST_ARGUMENT...]: builds everything in build/PRESET and runs its tests.
run_tests() {
    local preset=$1
    shift
    build "$preset" || return
    ctest --test-dir "build/$preset" --parallel "$JOBS" --output-on-failure --no-tests=error "$@"
}
