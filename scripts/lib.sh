# shellcheck shell=bash
# What the scripts behind ./dev share. Sourcing it turns on strict mode and moves to the root.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export CALLER_DIR=$PWD # what relative paths in the arguments start from
JOBS=${JOBS:-$(nproc)}
cd "$ROOT"

# shellcheck source=scripts/lib/packages.sh
source "$ROOT/scripts/lib/packages.sh"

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

FAILED_STEPS=()

# step NAME COMMAND...: runs one of a series of checks, and goes on if it fails. Bash turns off
# `set -e` inside it, so a function given here has to return its own failures.
step() {
    local name=$1 start=$SECONDS
    shift
    if "$@"; then
        say "$name: passed in $((SECONDS - start)) s"
    else
        say "$name: FAILED"
        FAILED_STEPS+=("$name")
    fi
}

declare -A FAILURE_EXCERPTS=()

# long_step NAME COMMAND...: a step whose failure finish_steps shows again, for those who see only the
# end of a long log. The lines that report progress are left out of that.
long_step() {
    step "$1" keep_failure "$@"
}

keep_failure() {
    local progress='^\[ *[0-9]+(%|/[0-9]+)\] |^ +Start +[0-9]+: | Passed +[0-9.]+ sec$|^caught |^\[ (RUN|      OK)'
    local log status=0
    log=$(mktemp) || return
    "${@:2}" 2>&1 | tee "$log" || status=$?
    ((status == 0)) || FAILURE_EXCERPTS[$1]=$(grep -Eav "$progress" "$log" | tail -n 100)
    rm -f "$log"
    return "$status"
}

# finish_steps: fails if any step did.
finish_steps() {
    local name
    for name in "${!FAILURE_EXCERPTS[@]}"; do
        printf '== What %s printed:\n%s\n' "$name" "${FAILURE_EXCERPTS[$name]}" >&2
    done
    ((${#FAILED_STEPS[@]} == 0)) || die "failed: ${FAILED_STEPS[*]}"
}

# make_scratch: sets SCRATCH to a new folder outside the checkout, which is removed on exit.
make_scratch() {
    SCRATCH=$(mktemp -d "${TMPDIR:-/tmp}/twill.XXXXXX")
    trap 'rm -rf "$SCRATCH"' EXIT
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

# configure PRESET [CMAKE_ARGUMENT...]: sets up build/PRESET.
configure() {
    if have ninja; then
        export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
    fi
    quietly cmake --preset "$@"
}

# build PRESET [TARGET...]: configures build/PRESET and builds the targets, or everything.
build() {
    local preset=$1
    shift
    configure "$preset" || return
    cmake --build "build/$preset" --parallel "$JOBS" ${1:+--target} "$@"
}

# run_tests PRESET [CTEST_ARGUMENT...]: builds everything in build/PRESET and runs its tests.
run_tests() {
    local preset=$1
    shift
    build "$preset" || return
    ctest --test-dir "build/$preset" --parallel "$JOBS" --output-on-failure --no-tests=error "$@"
}
