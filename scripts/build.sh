#!/usr/bin/env bash
# Build some targets, or everything.
#
# usage: ./dev build [--preset NAME] [TARGET...]
#
# tests/sync/chan_test.c is the target sync_chan_test, and examples/count is example_count.
# They are built in build/default/tests and build/default/bin. `cmake --list-presets` names the presets.
source "$(dirname "$0")/lib.sh"

preset=default
if [[ ${1:-} == --preset ]]; then
    preset=${2:?--preset needs a name}
    shift 2
fi

need_package_lists build addons test
build "$preset" "$@"
