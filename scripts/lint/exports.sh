#!/usr/bin/env bash
# Checks what the built libraries show to a program that links them.
#
# usage: exports.sh LIBRARY_FOLDER [INCLUDE_FOLDER]
#
# Each must export only twill_ symbols, hold plain machine code and leave the stack unexecutable.
# Given the headers, the exports must also be exactly what those declare, and the private
# table for libtwill-libc. That library has no archive, and exports the C library's names.
set -euo pipefail
folder=${1:?usage: exports.sh LIBRARY_FOLDER [INCLUDE_FOLDER]}
include=${2:-}
status=0

complain() {
    printf '%s\n' "$*" >&2
    status=1
}

# readelf, unlike nm, reads any processor's files. The absolute symbol is the version's name.
exports_of() {
    local table=--syms
    [[ $1 == *.a ]] || table=--dyn-syms
    readelf --wide "$table" "$1" | sed 's/\[[^]]*\]//' |
        awk '$5 ~ /^(GLOBAL|WEAK|UNIQUE)$/ && $7 != "UND" && $7 != "ABS" {
            sub(/@.*/, "", $8); print $8 }' | sort -u
}

declared_in() {
    (cd "$1" && find . -name '*.h' -printf '#include <%P>\n') | cc -E -P -I"$1" - | tr '\n' ' ' |
        grep -oP 'visibility\("default"\)\)\)[^;]*?\b\Ktwill_\w+(?=\s*[(;[])' | sort -u
}

everything=
for archive in "$folder"/libtwill*.a; do
    shared=${archive%.a}.so
    exports=$(exports_of "$shared")
    everything+=$exports$'\n'
    [[ -n $exports ]] || complain "$shared exports nothing"
    strays=$(grep -v '^twill_' <<<"$exports") && complain "$shared exports" "$strays"
    difference=$(diff <(echo "$exports") <(exports_of "$archive")) ||
        complain "$shared (<) and $archive (>) differ in their exports:" $'\n'"$difference"

    sections=$(readelf --wide --sections "$archive")
    [[ $sections != *" .gnu.lto_"* ]] || complain "$archive holds a compiler's intermediate code"
    grep -qE '\.note\.GNU-stack +PROGBITS( +[0-9a-f]+){4} +0 ' <<<"$sections" ||
        complain "$archive makes the stack executable"
    [[ $(readelf --wide --segments "$shared") =~ GNU_STACK[0-9a-fx\ ]+RW\  ]] ||
        complain "$shared makes the stack executable"
done

if [[ -n $include ]]; then
    difference=$(diff <(declared_in "$include") <(printf '%s' "$everything" | grep -vx twill_libc_bridge | sort -u)) ||
        complain "the headers (<) and the libraries (>) differ:" $'\n'"$difference"
fi
exit "$status"
