#!/usr/bin/env bash
# Fuzz the parsers of addresses, of HTTP and of the key-value example, under ASan and UBSan.
#
# usage: ./dev fuzz [--seconds N] [--seed S] [--ci]
#
# Each parser gets 60 seconds unless told otherwise, and its corpus grows in build/fuzz. With --ci
# each gets a fixed number of inputs, from a fixed seed and the checked-in samples alone. An input
# that fails is saved in build/fuzz; give it to the parser's program there to repeat it.
source "$(dirname "$0")/lib.sh"

length=-max_total_time=60
seed=0
corpora=build/fuzz
while (($# > 0)); do
    case $1 in
    --ci) length=-runs=200000 seed=1 && make_scratch && corpora=$SCRATCH ;;
    --seconds | --seed)
        [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die "$1 needs a positive whole number"
        if [[ $1 == --seed ]]; then seed=$2; else length=-max_total_time=$2; fi
        shift
        ;;
    *) die "fuzz does not know $1; see ./dev fuzz --help" ;;
    esac
    shift
done

# Older sanitizers crash at start under the wide address randomization of newer kernels.
launcher=(setarch --addr-no-randomize)
"${launcher[@]}" true 2>/dev/null || launcher=()

# fuzz NAME SOURCE...: each line of tests/fuzz/NAME.seeds is a sample, with printf's escapes.
fuzz() {
    local name=$1 corpus=$corpora/$1.corpus log=build/fuzz/$1.log sample count=0
    shift
    mkdir -p build/fuzz "$corpus" || return
    clang -g -O1 -D_GNU_SOURCE -Iinclude -Isrc -Iexamples -fsanitize=fuzzer,address,undefined \
        -fno-sanitize-recover=all "tests/fuzz/$name.c" "$@" -o "build/fuzz/$name" || return
    while IFS= read -r sample; do
        count=$((count + 1))
        printf '%b' "$sample" >"$corpus/sample$count"
    done <"tests/fuzz/$name.seeds"
    if ! "${launcher[@]}" "build/fuzz/$name" "$length" "-seed=$seed" -max_len=600 -timeout=20 \
        "-artifact_prefix=build/fuzz/$name-" "$corpus" 2>"$log"; then
        tail -n 40 "$log" >&2
        return 1
    fi
    grep -E '^INFO: Seed|DONE' "$log"
}

need_package_lists clang
step address fuzz address "$(find src/io -name address.c)" src/base/errors.c
step kv fuzz kv examples/kv/protocol.c
http=(tests/fuzz/http_support.c src/lib/http/{arena,buffer,fields}.c src/lib/http/h1/*.c)
step http1 fuzz http1 "${http[@]}" tests/lib/http/h1/transcript.c
step form fuzz form "${http[@]}" src/lib/http/server/{form_decoder,target}.c
step websocket fuzz websocket "${http[@]}" -lz -lcrypto \
    src/lib/http/websocket/{compression,decoder,encoder,extension,frame,utf8}.c
finish_steps
