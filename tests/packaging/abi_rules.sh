#!/usr/bin/env bash
# The ABI check fails on a break, and passes an addition.
source "$(dirname "$0")/../scripts/expect.sh"
source "$ROOT/scripts/lib/abi.sh"

header='#include <stddef.h>
#define TWILL_FLAG 1
typedef struct twill_thing twill_thing;
typedef enum { TWILL_A, TWILL_B } twill_kind;
typedef struct twill_thing_options { size_t size; int first; int second; } twill_thing_options;
typedef struct twill_lock { long word; } twill_lock;'
library='#include <twill.h>
struct twill_thing { int hidden; };
int twill_use(twill_thing *thing, const twill_thing_options *options) { return thing && options; }
int twill_take(twill_lock *lock, twill_kind kind, int count) { return lock && kind && count; }'

# describe NAME EDIT: describes the sample library after a sed command has changed it.
describe() {
    mkdir -p include
    sed "$2" <<<"$header" >include/twill.h
    sed "$2" <<<"$library" >sample.c
    gcc -g -shared -fPIC -Iinclude sample.c -o libtwill.so &&
        describe_abi libtwill.so include >"$1.abi" &&
        describe_constants include >"$1.txt"
}

check() {
    describe new "$1" && compare_abi old.abi new.abi && compare_constants old.txt new.txt
}

describe old ''
accepts "no change" check ''
accepts "a new function" check 's/^int twill_use/int twill_new(void) { return 0; } &/'
accepts "a new enumerator" check 's/TWILL_B/&, TWILL_C/'
accepts "a new constant" check 's/#define TWILL_FLAG/#define TWILL_OTHER 2\n&/'
accepts "a new last option" check 's/int second;/& long third;/'
accepts "a change to an opaque type" check 's/int hidden;/long added; &/'

refuses "a removed function" twill_take check '/twill_take/d'
refuses "a changed parameter" twill_take check 's/int count/long count/'
refuses "a renumbered enumerator" TWILL_A check 's/TWILL_A, TWILL_B/TWILL_B, TWILL_A/'
refuses "a changed constant" TWILL_FLAG check 's/TWILL_FLAG 1/TWILL_FLAG 2/'
refuses "a larger lock" twill_lock check 's/long word;/& long more;/'
refuses "an option put in the middle" twill_thing_options check 's/int first;/& int added;/'
refuses "swapped options" twill_thing_options check 's/int first; int second;/int second; int first;/'
refuses "a widened option" twill_thing_options check 's/int second;/long second;/'
refuses "a removed option" twill_thing_options check 's/int second;//'
refuses "a break beside a new last option" twill_thing_options \
    check 's/int first; int second;/int second; int first; long third;/'
