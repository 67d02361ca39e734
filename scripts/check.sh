#!/usr/bin/env bash
# Run every check, or those that are named.
#
# usage: ./dev check [--ci] [STEP...]
#
# The steps are the commands lint, models, test, sanitize, abi, package, docs, fuzz, mutate, platforms,
# soak, demo and browser. lint and models use the time that the others leave idle, and report last.
#
# --ci is what .ci/run does. It leaves out soak, demo and browser, and the deep search of lint. Of the
# mutations and the platforms it runs a sample, which the commit chooses.
source "$(dirname "$0")/lib.sh"

# The same random choices each time, so that a failure belongs to the change being checked.
export TWILL_TEST_SEED=${TWILL_TEST_SEED:-1}

# Prints a number that goes up by one with each commit. A shallow clone cannot count them.
turn_of_commit() {
    case $([[ ! -e .git ]] || git rev-parse --is-shallow-repository 2>/dev/null) in
    false) git rev-list --count HEAD ;;
    true) echo $((0x$(git rev-parse HEAD | cut -c 1-7))) ;;
    *) echo 0 ;;
    esac
}

known=(lint models test sanitize abi package docs fuzz mutate platforms soak demo browser)
usual=("${known[@]}")
depth=(--deep)
sample=()
if [[ ${1:-} == --ci ]]; then
    shift
    usual=("${known[@]:0:${#known[@]}-3}")
    depth=()
    sample=(--turn "$(turn_of_commit)")
fi
for name in "$@"; do
    [[ " ${known[*]} " == *" $name "* ]] || die "the steps are: ${known[*]}"
done
chosen=" ${*:-${usual[*]}} "

# Two steps cannot install at once, so those in the background get their packages here.
[[ $chosen != *" lint "* ]] || need_package_lists build addons test lint
[[ $chosen != *" models "* ]] || need_package_lists models

for name in "${known[@]}"; do
    [[ $chosen == *" $name "* ]] || continue
    case $name in
    lint) background_step lint ./dev lint "${depth[@]}" ;;
    models) background_step models ./dev models --ci ;;
    mutate | platforms) long_step "$name" ./dev "$name" "${sample[@]}" ;;
    package | docs | fuzz | soak) long_step "$name" ./dev "$name" --ci ;;
    *) long_step "$name" ./dev "$name" ;;
    esac
done
finish_steps
((${#sample[@]} == 0 || $# > 0)) || say "For what this left out: ./dev check lint mutate platforms soak demo browser"
say "All passed in $SECONDS s"
