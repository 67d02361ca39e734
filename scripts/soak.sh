#!/usr/bin/env bash
# Run a seeded random mix of every operation, with delays injected into the library.
#
# usage: ./dev soak [--seconds N] [--seed S] [--preset default|asan|tsan] [--ci]
#
# It runs for 60 seconds unless told otherwise, and for 45 with --ci. A seed repeats the plan of each
# round, though not the timing of its threads. TWILL_TEST_TIMEOUT is how long one round may take.
source "$(dirname "$0")/lib.sh"

seconds=60
seed=()
preset=default
while (($# > 0)); do
    case $1 in
    --ci) seconds=45 ;;
    --seconds) seconds=${2:?--seconds needs a number} && shift ;;
    --seed) seed=("${2:?--seed needs a number}") && shift ;;
    --preset) preset=${2:?--preset needs a name} && shift ;;
    *) die "soak does not know $1; see ./dev soak --help" ;;
    esac
    shift
done

need_package_lists build addons test
[[ $preset != tsan ]] || need_package_lists clang
quietly build "$preset" soak

# Fixed addresses keep older sanitizers alive on newer kernels, and make runs more alike.
launcher=(setarch --addr-no-randomize)
"${launcher[@]}" true 2>/dev/null || launcher=()
TSAN_OPTIONS=halt_on_error=1:${TSAN_OPTIONS:-} \
    "${launcher[@]}" "build/$preset/tests/soak/soak" "$seconds" "${seed[@]}"
