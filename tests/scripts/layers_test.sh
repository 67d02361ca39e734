#!/usr/bin/env bash
# The layer check passes what the design allows, and nothing else.
source "$(dirname "$0")/expect.sh"

layers=$ROOT/scripts/lint/layers.sh

# write_tree FILE LINE...: makes a tree of those files alone.
write_tree() {
    rm -rf include src build
    mkdir -p include src build/src
    while (($# > 0)); do
        mkdir -p "$(dirname "$1")"
        echo "$2" >"$1"
        shift 2
    done
}

# check FILE LINE
check() {
    write_tree "$@" && "$layers" .
}

# check_links FILE LINE...: compiles each file to where CMake would, and checks the objects too.
check_links() {
    local source object
    write_tree "$@"
    while IFS= read -r source; do
        object=build/src/CMakeFiles/twill_objects.dir/${source#src/}.o
        [[ ! $source =~ ^(src/lib/[^/]+)/(.*) ]] ||
            object=build/${BASH_REMATCH[1]}/CMakeFiles/addon.dir/${BASH_REMATCH[2]}.o
        mkdir -p "${object%/*}"
        cc -c "$source" -o "$object" || return
    done < <(find src -name '*.c')
    "$layers" . build
}

calls() {
    echo "void $1(void); void caller(void) { $1(); }"
}

defines() {
    echo "void $1(void) {}"
}

# link USER DEFINER NAME: a file in one folder calls a function in another, with no include.
link() {
    check_links "src/$1/a.c" "$(calls "$3")" "src/$2/b.c" "$(defines "$3")"
}

accepts "a lower layer" check src/sync/a.c '#include "core/wait/b.h"'
accepts "the same layer" check src/sync/a.c '#include "sync/chan/b.h"'
accepts "a layer that is joined to it" check src/os/a.c '#include "arch/b.h"'
accepts "a folder that is lower than its parent" check src/io/a.c '#include "io/reactor/uring/b.h"'
accepts "a system header named like a layer" check src/base/a.h '#include <sync.h>'
accepts "a library using the public API" check src/lib/tls/a.c '#include <twill/io.h>'
accepts "a library using itself" check src/lib/tls/a.c '#include "lib/tls/b.h"'
accepts "a library using its other folders" check src/lib/http/h1/a.c '#include "lib/http/h2/b.h"'

refuses "a higher layer" "src/core/wait/a.c:1: core/wait may not use sync" \
    check src/core/wait/a.c '#include "sync/b.h"'
refuses "a higher folder within a layer" "core may not use core/sched" \
    check src/core/a.h '#include "core/sched/b.h"'
refuses "a parent that is higher" "io/reactor may not use io" \
    check src/io/reactor/a.c '#include "io/b.h"'
refuses "a layer that stands level" "io/net may not use io/file" \
    check src/io/net/a.c '#include "io/file/b.h"'
refuses "angle brackets and spaces" "base may not use os" check src/base/a.h ' #  include <os/b.h>'
refuses "assembly" "arch may not use fiber" check src/arch/a.S '#include "fiber/b.h"'
refuses "a relative path" "write this include as" check src/base/a.h '#include "../os/b.h"'
refuses "a path from its own folder" "write this include as" check src/io/a.c '#include "net/b.h"'
refuses "a library using internals" "lib/tls may not use base" \
    check src/lib/tls/a.c '#include "base/b.h"'
refuses "a library's folder using another library" "lib/http may not use lib/tls" \
    check src/lib/http/server/a.c '#include "lib/tls/b.h"'
refuses "the core using a library" "io may not use lib/dns" check src/io/a.c '#include "lib/dns/b.h"'
refuses "a public header using internals" "a public header may not use base" \
    check include/twill/a.h '#include "base/b.h"'
refuses "an unknown folder" "src/misc/a.c: this is in no layer" check src/misc/a.c 'int a;'

accepts "a call to a lower layer" link sync core/wait helper
accepts "a call to the system" check_links src/base/a.c "$(calls elsewhere)"
accepts "a library's public call" link lib/tls runtime twill_spawn
accepts "a public call to another library" link lib/http/server lib/tls twill_tls_server
accepts "a library's own name, which the core has too" check_links \
    src/lib/tls/a.c "$(calls helper)" src/lib/tls/b.c "$(defines helper)" src/io/c.c "$(defines helper)"

refuses "a call to a higher layer" "src/sync/a.c: sync may not use io, which defines helper" \
    link sync io helper
refuses "a public call to a higher layer" "sync may not use runtime, which defines twill_spawn" \
    link sync runtime twill_spawn
refuses "a call to a layer that stands level" "io/stream may not use io/net" link io/stream io/net helper
refuses "a library's internal call" "lib/tls may not use base" link lib/tls base helper
refuses "an internal call to another library" "lib/http may not use lib/tls" \
    link lib/http/server lib/tls helper
refuses "the core's call to a library" "sim may not use lib/dns" link sim lib/dns twill_lookup
refuses "a weak reference to a variable" "base may not use os, which defines level" check_links \
    src/base/a.c 'extern int level __attribute__((weak)); int *at = &level;' src/os/b.c 'int level;'
refuses "a build with no objects" "has no objects" check_links src/base/a.h 'int a;'
