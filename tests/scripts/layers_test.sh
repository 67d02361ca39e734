#!/usr/bin/env bash
# The layer check passes what the design allows, and nothing else.
source "$(dirname "$0")/expect.sh"

# check FILE LINE: runs the layer check on a tree of that one file.
check() {
    rm -rf include src
    mkdir -p include src "$(dirname "$1")"
    echo "$2" >"$1"
    "$ROOT/scripts/lint/layers.sh" .
}

accepts "an earlier layer" check src/sync/a.c '#include "core/wait/b.h"'
accepts "the same layer" check src/io/uring/a.c '#include "io/b.h"'
accepts "a layer that stands level" check src/os/a.c '#include "arch/b.h"'
accepts "a system header named like a layer" check src/base/a.h '#include <sched.h>'
accepts "an add-on using the public API" check src/lib/tls/a.c '#include <twill/io.h>'

refuses "a later layer" "src/core/wait/a.c:1: wait may not use sync" \
    check src/core/wait/a.c '#include "sync/b.h"'
refuses "angle brackets and spaces" "base may not use os" check src/base/a.h ' #  include <os/b.h>'
refuses "assembly" "arch may not use fiber" check src/arch/a.S '#include "fiber/b.h"'
refuses "a relative path" "write this include as" check src/base/a.h '#include "../os/b.h"'
refuses "an add-on using internals" "tls may not use base" check src/lib/tls/a.c '#include "base/b.h"'
refuses "the core using an add-on" "io may not use dns" check src/io/a.c '#include "lib/dns/b.h"'
refuses "a public header using internals" "a public header may not use base" \
    check include/twill/a.h '#include "base/b.h"'
refuses "an unknown folder" "misc is not a layer" check src/misc/a.c 'int a;'
