#!/usr/bin/env bash
# Run the tests under ASan with UBSan, and under TSan.
#
# usage: ./dev sanitize [asan|tsan] [CTEST_ARGUMENT...]
source "$(dirname "$0")/lib.sh"

# These sanitizers' older runtimes crash at start under the wide address randomization of newer kernels.
fixed_addresses=(setarch --addr-no-randomize)
if (((0x$(</proc/self/personality) & 0x40000) == 0)) && "${fixed_addresses[@]}" true 2>/dev/null; then
    exec "${fixed_addresses[@]}" bash scripts/sanitize.sh "$@"
fi

presets=(asan tsan)
if [[ ${1:-} == asan || ${1:-} == tsan ]]; then
    presets=("$1")
    shift
fi

need_package_lists build addons test clang
want_nginx
export UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}
export TSAN_OPTIONS=halt_on_error=1:${TSAN_OPTIONS:-}
for preset in "${presets[@]}"; do
    step "$preset" run_tests "$preset" "$@"
done
finish_steps
