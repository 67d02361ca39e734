#!/usr/bin/env bash
# Runs real gdb with the extension, on a live process and on its core file.
#
# usage: gdb_test.sh SUBJECT LIBRARY [SANITIZERS]
set -euo pipefail
subject=$1
extension=$(dirname "$0")/../../tools/gdb/twill_gdb.py

# A sanitizer's shadow memory would make the core file enormous.
[[ -z ${3:-} ]] && command -v gdb >/dev/null || exit 77
[[ $(readelf -S "$2") == *.debug_info* ]] || exit 77
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

debug() {
    DEBUGINFOD_URLS='' gdb -nx -batch -x "$extension" "$@" 2>&1 || true
}

expect() {
    grep -Eq -- "$2" <<<"$1" || { printf 'expected /%s/ in:\n%s\n' "$2" "$1" && exit 1; }
}

examine() {
    local list listener loner output
    list=$(debug "$@" -ex 'twill fibers')
    expect "$list" '^1\.1 running on worker [01]'
    expect "$list" 'waiting: mutex .*<gate>; runs .*<queue_at_gate>, spawned at .*subject.c:[0-9]+'
    expect "$list" '"say \\"hi\\"\\\\\\n\\u001b\\ufffd\\u00e9" waiting: recv'
    expect "$list" 'waiting: accept 0x[0-9a-f]+ \(fd [0-9]+\); runs .*<accept_one>'
    listener=$(awk '/waiting: recv/ { print $1 }' <<<"$list")
    expect "$list" '(running|waiting: sleep) on its own thread [0-9]+; runs .*<doze_alone>'
    loner=$(awk '/own thread/ { print $1 }' <<<"$list")

    output=$(debug "$@" -ex "twill backtrace $listener" -ex 'echo then\n' -ex backtrace \
        -ex "twill apply $listener frame apply all -s p number" -ex 'twill backtrace 99999')
    expect "${output%then*}" 'await_number \(secret=4242\) at .*subject.c:[0-9]+'
    expect "${output%then*}" 'listen_until_closed \('
    expect "$(grep '^#' <<<"${output%then*}" | tail -1)" ' context_start \('
    expect "${output#*then}" ' stop_here \('
    expect "$output" '= 4242$'
    expect "$output" 'there is no fiber "99999"'

    output=$(debug "$@" -ex "twill backtrace $loner" -ex 'twill backtrace 1')
    expect "$output" ' doze_alone \('
    expect "$output" ' stop_here \('
    expect "$(tail -1 <<<"$output")" ' context_start \('
}

output=$(debug -ex 'run stop' -ex "twill gcore $scratch/core" "$subject")
[[ $output != *'ptrace: Operation not permitted'* ]] || exit 77
expect "$output" 'Saved corefile'
examine "$subject" "$scratch/core"

# The kernel's own core file, where the system puts it in the working folder.
if [[ $(</proc/sys/kernel/core_pattern) == core && $(ulimit -Hc) == unlimited ]]; then
    mkdir "$scratch/crash"
    (cd "$scratch/crash" && ulimit -c unlimited && "$subject" stop; true) 2>/dev/null || true
    examine "$subject" "$scratch"/crash/core*
fi
examine -ex 'run stop' "$subject"

# Built with frame pointers and asleep in a system call, a fiber is the hardest to unwind.
output=$("$subject" stall)
expect "$output" 'block_the_worker at subject.c:[0-9]+'
expect "$output" '^    run at subject.c:[0-9]+'
