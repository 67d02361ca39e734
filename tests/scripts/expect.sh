# shellcheck shell=bash
# For the tests of the project's own checks. Each works in a scratch folder.
# shellcheck source=scripts/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"
make_scratch
cd "$SCRATCH" || exit

# accepts CASE COMMAND...
accepts() {
    quietly "${@:2}" || die "refused $1"
    echo "accepts $1"
}

# refuses CASE TEXT COMMAND...: the command must fail, and for the reason that TEXT gives.
refuses() {
    local output
    ! output=$("${@:3}" 2>&1) || die "accepted $1"
    [[ $output == *"$2"* ]] || die "refused $1 without saying \"$2\": $output"
    echo "refuses $1"
}
