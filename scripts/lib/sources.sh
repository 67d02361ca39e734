# shellcheck shell=bash
# Sorts files by language, for format and lint.

# choose_files [PATH...]: sets FILES to the project's files at or under the paths, or to them all.
choose_files() {
    local all path file found
    mapfile -d '' all < <(project_files)
    FILES=()
    (($# > 0)) || FILES=("${all[@]}")
    for path in "$@"; do
        [[ $path == /* ]] || path=$CALLER_DIR/$path
        path=$(realpath --canonicalize-missing --relative-to="$ROOT" -- "$path")
        found=${#FILES[@]}
        for file in "${all[@]}"; do
            [[ $path != . && $file != "$path" && $file != "$path"/* ]] || FILES+=("$file")
        done
        ((${#FILES[@]} > found)) || die "the project has no file at $path"
    done
}

# with_files REGEX COMMAND...: runs the command on those of FILES that match, if any do.
with_files() {
    local pattern=$1 file matching=()
    shift
    for file in "${FILES[@]}"; do
        [[ ! $file =~ $pattern ]] || matching+=("$file")
    done
    ((${#matching[@]} == 0)) || "$@" "${matching[@]}"
}

# llvm_tool NAME: releases disagree on details, so prefer the one that CI uses.
llvm_tool() {
    command -v "$1-14" || echo "$1"
}
