#!/usr/bin/env bash
# Format the source.
#
# usage: ./dev format [--check] [PATH...]
#
# With --check it changes nothing, and fails if it would have. Go and Rust, which only the benchmarks'
# peers use, are formatted where their tools are installed.
source "$(dirname "$0")/lib.sh"
source scripts/lib/sources.sh

check=
if [[ ${1:-} == --check ]]; then
    check=yes
    shift
fi

format_c() {
    local mode=(-i)
    [[ -z $check ]] || mode=(--dry-run --Werror)
    "$(llvm_tool clang-format)" "${mode[@]}" "$@"
}

format_python() {
    black --quiet --line-length 100 ${check:+--check --diff} "$@"
}

format_go() {
    have gofmt || return 0
    if [[ -n $check ]]; then
        local difference
        difference=$(gofmt -d "$@") && [[ -z $difference ]] && return
        printf '%s\n' "$difference"
        return 1
    fi
    gofmt -w "$@"
}

format_rust() {
    have rustfmt || return 0
    rustfmt --edition 2021 ${check:+--check} "$@"
}

need_packages black clang-format
choose_files "$@"
failed=
with_files '\.(c|h|cpp|hpp)$' format_c || failed=yes
with_files '\.py$' format_python || failed=yes
with_files '\.go$' format_go || failed=yes
with_files '\.rs$' format_rust || failed=yes
[[ -z $failed ]] || die "some files are not formatted${check:+; run ./dev format}"
