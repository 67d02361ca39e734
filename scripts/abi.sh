#!/usr/bin/env bash
# Check that programs built for the recorded interface still work.
#
# usage: ./dev abi [--update]
#
# It compares the shared libraries and the headers' constants with the descriptions in abi/. Additions
# pass; anything removed or changed fails. --update records the present interface, as a release should.
source "$(dirname "$0")/lib.sh"
source scripts/lib/abi.sh

[[ $# == 0 || $* == --update ]] || die "usage: ./dev abi [--update]"
need_package_lists build addons
need_packages abigail-tools python3
make_scratch

quietly build strict-gcc
for library in build/strict-gcc/lib/libtwill*.so; do
    # Its interface is the C library's.
    [[ $library != */libtwill-libc.so ]] || continue
    describe_abi "$library" include >"$SCRATCH/$(basename "$library" .so).abi"
done
describe_constants include >"$SCRATCH/constants.txt"

if (($# > 0)); then
    rm -f abi/*.abi
    cp "$SCRATCH"/* abi/
    say "Recorded the interface in abi/"
    exit
fi

step "the check itself" quietly tests/packaging/abi_rules.sh
for recorded in abi/*.abi; do
    step "$recorded" compare_abi "$recorded" "$SCRATCH/${recorded#abi/}"
done
step abi/constants.txt compare_constants abi/constants.txt "$SCRATCH/constants.txt"
finish_steps
