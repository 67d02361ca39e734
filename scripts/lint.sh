#!/usr/bin/env bash
# Check format, static analysis, warnings, layers, headers and exported symbols.
#
# usage: ./dev lint [--deep] [PATH...]
#
# With paths, it runs only the checks that concern those files or folders. --deep lets clang-tidy's
# analyzer follow more paths through each function, and takes about twice as long.
source "$(dirname "$0")/lib.sh"
source scripts/lib/sources.sh

# The states that the analyzer may visit from one function. The larger number is its own default.
analyzer_budget=50000
if [[ ${1:-} == --deep ]]; then
    analyzer_budget=225000
    shift
fi

# This reports clang's own warnings too, so they need no build.
check_tidy() {
    local flags=(-Wno-unknown-warning-option -Qunused-arguments
        -Xclang -analyzer-config -Xclang "max-nodes=$analyzer_budget")
    # A header that is read by itself uses few of its inline functions.
    [[ " $* " != *".h "* ]] || flags+=(-Wno-unused-function)
    configure default || return
    # Each file's report comes whole, without the count of warnings hidden in system headers.
    # shellcheck disable=SC2016
    printf '%s\0' "$@" | xargs -0 -n 1 -P "$JOBS" bash -c \
        'report=$("$@" 2>&1) || { grep -v " generated\.$" <<<"$report"; exit 1; }' tidy \
        "$(llvm_tool clang-tidy)" -p build/default --quiet "${flags[@]/#/--extra-arg=}"
}

check_warnings() {
    quietly build strict-gcc
}

# This reads the objects that check_warnings has built.
check_layers() {
    scripts/lint/layers.sh . build/strict-gcc
}

check_headers() {
    local header status=0 strict=(-Iinclude -fsyntax-only -pedantic-errors -Wall -Wextra -Werror)
    for header in "$@"; do
        for compiler in "gcc -xc -std=c11" "clang -xc -std=c11" \
            "g++ -xc++ -std=c++11" "clang++ -xc++ -std=c++11"; do
            $compiler "${strict[@]}" - <<<"#include <${header#include/}>" || status=1
        done
    done
    return "$status"
}

# twill.hpp brings in all of include/twill/cxx, so one run covers whichever of them were chosen.
check_cxx_header() {
    local compiler status=0
    for compiler in g++ clang++; do
        $compiler -xc++ -std=c++17 -Iinclude -fsyntax-only -pedantic-errors -Wall -Wextra \
            -Wconversion -Wshadow -Werror - <<<"#include <twill.hpp>" || status=1
    done
    return "$status"
}

check_python() {
    local status=0 folder
    flake8 --max-line-length 100 --extend-ignore E203 "$@" || status=1
    # Folder by folder, since scripts in different folders may share a name.
    while IFS= read -r folder; do
        mypy --config-file scripts/lint/mypy.ini "$folder"/*.py || status=1
    done < <(dirname "$@" | sort -u)
    return "$status"
}

need_package_lists build addons test lint
choose_files "$@"
# clang-tidy reads a header through the files that include it, unless it is asked for by name.
tidy_files='\.(c|cpp)$'
(($# == 0)) || tidy_files='\.(c|cpp)$|^src/.*\.h$'

step format env --chdir="$CALLER_DIR" "$ROOT/dev" format --check "$@"
step headers with_files '^include/.*\.h$' check_headers
step "C++ header" with_files '^include/.*\.hpp$' check_cxx_header
step shell with_files '\.sh$|^dev$|^\.ci/run$' shellcheck --external-sources \
    --source-path=scripts --source-path=SCRIPTDIR
step python with_files '\.py$' check_python
step warnings with_files '^(src|include)/' check_warnings
step layers with_files '^(src|include)/' check_layers
(($# > 0)) || step exports scripts/lint/exports.sh build/strict-gcc/lib include
step clang-tidy with_files "$tidy_files" check_tidy
finish_steps
