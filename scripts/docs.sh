#!/usr/bin/env bash
# Generate the reference and the manual pages from the headers, or check the docs.
#
# usage: ./dev docs [--ci]
#
# --ci changes nothing. It checks that the generated files are current and that the pages' links and
# names resolve, and it compiles and runs the pages' programs.
source "$(dirname "$0")/lib.sh"

[[ $# == 0 || $* == --ci ]] || die "usage: ./dev docs [--ci]"
need_packages python3
if (($# == 0)); then
    python3 scripts/docs write
    say "Wrote docs/reference.md and docs/man/"
    exit
fi

check_manual_pages() {
    local warnings
    warnings=$(groff -man -Tutf8 -ww -z docs/man/* 2>&1) && [[ -z $warnings ]] && return
    printf '%s\n' "$warnings" >&2
    return 1
}

need_package_lists build addons
need_packages cmark-gfm curl groff-base libjansson-dev
quietly build strict-gcc
mapfile -d '' files < <(project_files)

step "the check itself" quietly tests/scripts/docs_rules.sh "$ROOT/build/strict-gcc/lib"
step reference python3 scripts/docs current
step "manual pages" check_manual_pages
step "links and names" python3 scripts/docs mentions "${files[@]}"
step programs python3 scripts/docs programs build/strict-gcc/lib "${files[@]}"
finish_steps
