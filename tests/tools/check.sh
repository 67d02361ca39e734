#!/usr/bin/env bash
# Checks that a tool says nothing about the sound scenarios, and finds the bug in each unsound one.
#
# usage: check.sh address|thread gcc|clang LIBRARY_FOLDER [FLAG_FOR_A_STATIC_LINK...]
#        check.sh valgrind PROGRAM
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset ASAN_OPTIONS LSAN_OPTIONS TSAN_OPTIONS

# Older sanitizers crash at start under the wide address randomization of newer kernels.
launcher=(setarch --addr-no-randomize)
"${launcher[@]}" true 2>/dev/null || launcher=()

skip() {
    echo "skipped: $1"
    exit 77
}

fail() {
    echo "FAILED: ${program[*]} $1" >&2
    cat "$scratch/report" >&2
    exit 1
}

run() {
    "${launcher[@]}" "${program[@]}" "$1" >"$scratch/report" 2>&1
}

# is_clean SCENARIO.
is_clean() {
    run "$1" || fail "$1: it exited with $?"
    # The program asks for each backend, and twill says so if one is missing.
    ! grep -qv '^twill: io_uring was asked for' "$scratch/report" || fail "$1: a false report"
}

# is_reported SCENARIO FINDING: the report must also name the function, which is the scenario's name.
is_reported() {
    ! run "$1" || fail "$1: the bug went unnoticed"
    grep -q "$2" "$scratch/report" || fail "$1: the report does not say \"$2\""
    grep -q "$1" "$scratch/report" || fail "$1: the report does not name the function"
}

# build SANITIZER COMPILER LIBRARY_FOLDER FLAG...: makes shared, static and libc in $scratch.
build() {
    local flags=("-fsanitize=$1" -g -pthread) cc=$2 cxx=g++ libraries=$3
    shift 3
    [[ $cc == gcc ]] || cxx=clang++
    cd "$scratch"
    echo 'int main() {}' | "$cxx" "${flags[@]}" -x c++ - 2>/dev/null || skip "$cxx has no ${flags[0]}"
    "$cc" "${flags[@]}" -D_GNU_SOURCE -I "$here/../../include" -c "$here"/*.c
    "$cxx" "${flags[@]}" -I "$here/../../include" -c "$here"/*.cpp
    "$cxx" "${flags[@]}" ./*.o -L "$libraries" -ltwill "-Wl,-rpath,$libraries" -o shared
    "$cxx" "${flags[@]}" ./*.o "$libraries/libtwill.a" "$@" -o static
    "$cc" "${flags[@]}" -D_GNU_SOURCE -I "$here/../../include" "$here/libc/main.c" -L "$libraries" \
        -Wl,--push-state,--no-as-needed,-ltwill-libc,--pop-state -ltwill "-Wl,-rpath,$libraries" -o libc
}

check_address() {
    for fake_stacks in 0 1; do
        export ASAN_OPTIONS=detect_stack_use_after_return=$fake_stacks
        is_clean sound
        is_clean exit_with_fibers_parked
    done
    [[ $1 == shared ]] || return 0
    is_reported overflow_a_local stack-buffer-overflow
    is_reported overflow_a_block heap-buffer-overflow
    is_reported receive_into_too_little heap-buffer-overflow
    is_reported leak_a_block "detected memory leaks"
    ASAN_OPTIONS=intercept_tls_get_addr=0 is_reported leak_a_block "detected memory leaks"
}

check_thread() {
    export TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0
    is_clean sound
    is_clean exit_with_fibers_parked
    [[ $1 == shared ]] || return 0
    is_reported race_on_two_workers "data race"
    is_reported race_on_one_worker "data race"
    is_reported write_under_a_read_lock "data race"
}

check_libc_address() {
    for fake_stacks in 0 1; do
        ASAN_OPTIONS=detect_stack_use_after_return=$fake_stacks is_clean sound
    done
    is_reported read_into_too_little heap-buffer-overflow
}

check_libc_thread() {
    is_clean sound
    is_reported race_under_two_mutexes "data race"
}

if [[ $1 == valgrind ]]; then
    command -v valgrind >/dev/null || skip "valgrind is not installed"
    program=(valgrind --quiet --error-exitcode=9 --fair-sched=yes --leak-check=full
        --show-leak-kinds=definite --errors-for-leak-kinds=definite "$2")
    is_clean sound
    is_clean exit_with_fibers_parked
    is_reported overflow_a_block "Invalid write"
    is_reported leak_a_block "definitely lost"
    program=(valgrind --quiet --error-exitcode=9 --leak-check=full "$2")
    is_clean keep_channels
    exit
fi

build "$@"
for linkage in shared static; do
    program=("$scratch/$linkage")
    "check_$1" "$linkage"
done
program=("$scratch/libc")
"check_libc_$1"
