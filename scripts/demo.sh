#!/usr/bin/env bash
# Build twill, count the lines in a directory tree with it, and show its timings.
#
# usage: ./dev demo [DIRECTORY]
#
# The directory is /usr/include unless another is given.
source "$(dirname "$0")/lib.sh"

(($# <= 1)) || die "usage: ./dev demo [DIRECTORY]"
tree=${1:-/usr/include}
[[ $tree == /* ]] || tree=$CALLER_DIR/$tree

need_package_lists build
[[ -d $tree ]] || die "$tree is not a directory"

say "Building twill"
quietly build demo example_count twill_bench

say "Counting $tree with a walker, a channel and counting fibers"
# Like wc, it fails after its totals if something was unreadable. The timings are still worth seeing.
status=0
build/demo/bin/count "$tree" || status=$?

say "Timings on this machine"
build/demo/bench/twill_bench --demo
exit "$status"
