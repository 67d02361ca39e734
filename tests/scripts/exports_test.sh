#!/usr/bin/env bash
# The check of exported symbols notices each way in which a library can go wrong.
source "$(dirname "$0")/expect.sh"

mkdir include lib
echo '__attribute__((visibility("default"))) int twill_one(void);' >include/twill.h
one='int twill_one(void) { return 1; }'

# check SOURCE [FLAG...]: runs the check on libraries built from the source.
check() {
    rm -f lib/*
    gcc -c -fPIC "${@:2}" -xc - -o one.o <<<"$1" &&
        gcc -shared one.o -o lib/libtwill.so &&
        ar rcs lib/libtwill.a one.o &&
        "$ROOT/scripts/lint/exports.sh" lib include
}

accepts "what the header declares" check "$one"
refuses "a name without the prefix" "exports helper" check "$one int helper;"
refuses "a hidden name that is global in the archive" "> helper" \
    check "$one __attribute__((visibility(\"hidden\"))) int helper;"
refuses "an undeclared export" "> twill_two" check "$one int twill_two;"
refuses "a declaration without a definition" "< twill_one" check "int twill_two;"
refuses "an executable stack in the archive" ".a makes the stack" check "$one" -Wa,--execstack
refuses "an executable stack in the shared library" ".so makes the stack" check "$one" -Wa,--execstack
refuses "intermediate code" "intermediate code" check "$one" -flto -ffat-lto-objects
