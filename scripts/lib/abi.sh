# shellcheck shell=bash
# Describing and comparing binary interfaces, with libabigail.

# describe_abi LIBRARY INCLUDE_FOLDER: prints the public functions and types, with no trace of this
# machine. Types that the headers only name are left opaque.
describe_abi() {
    abidw --exported-interfaces-only --drop-undefined-syms \
        --no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs \
        --short-locs --type-id-style hash "$1" | python3 "$ROOT/scripts/lib/abi_public.py" "$2"
}

# compare_abi OLD NEW: fails, saying why, unless a program built for OLD works with NEW.
compare_abi() {
    python3 "$ROOT/scripts/lib/abi_trim.py" "$1" "$2" >"$2.trimmed" &&
        quietly abidiff --no-default-suppression --no-added-syms "$1" "$2.trimmed"
}

# describe_constants INCLUDE_FOLDER: prints the macros whose values programs have compiled in.
describe_constants() {
    (cd "$1" && find . -name '*.h' -printf '#include <%P>\n') | cc -E -dM -I"$1" - |
        grep -E '^#define TWILL_[A-Z0-9_]+ +[^ ]' | grep -vE '^#define TWILL_(VERSION_|API )' |
        LC_ALL=C sort
}

# compare_constants OLD NEW
compare_constants() {
    local lost
    lost=$(LC_ALL=C comm -23 "$1" "$2") || return
    [[ -z $lost ]] && return
    printf 'changed or removed: %s\n' "$lost" >&2
    return 1
}
