#!/usr/bin/env bash
# Fails if a file includes one from a higher layer, or needs a symbol that is defined there.
#
# usage: layers.sh ROOT [BUILD_FOLDER]
#
# Symbols are checked if a build is given. It must be one of the libraries alone, with no link-time
# optimization. Its path starts from ROOT.
set -euo pipefail
rules=$(realpath "$(dirname "$0")/layers.awk")
cd "${1:?usage: layers.sh ROOT [BUILD_FOLDER]}"
build=${2:-}

# Folders of src/, lowest first. A file belongs to the longest that its path starts with. Those on one
# line stand level, and may use each other only if a comma joins them. Each folder of src/lib is a
# separate library, which may use only the public interface; lib/libc also has bridge/interface.h.
layers="
    base
    os,arch
    lockfree
    fiber
    core
    core/sched
    core/wait
    sync
    blocking
    io/reactor
    io
    io/net io/file io/process io/stream
    bridge
    inspect
    trace
    runtime
    sim"

# Prints "SOURCE SYMBOL TYPE" for each global symbol of each object.
list_symbols() {
    local object source
    while IFS= read -rd '' object; do
        [[ ${object#"$build"/} =~ ^(.*)/CMakeFiles/[^/]+\.dir/(.*)\.o$ ]] || continue
        source=${BASH_REMATCH[1]}/${BASH_REMATCH[2]}
        # A build keeps the objects of sources that have moved.
        [[ -f $source ]] || continue
        nm --extern-only --portability "$object" | sed "s|^|$source |" || return
    done < <(find "$build/src" -name '*.o' -print0 | sort -z)
}

symbols=
if [[ -n $build ]]; then
    symbols=$(list_symbols)
    [[ -n $symbols ]] || { echo "$build has no objects to check" >&2 && exit 1; }
fi
mapfile -d '' sources < <(find include src -type f -name '*.[chS]' -print0 | sort -z)
LAYERS=$layers awk -f "$rules" "${sources[@]}" reading_symbols=1 - <<<"$symbols"
