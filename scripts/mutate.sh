#!/usr/bin/env bash
# Plant bugs in a scratch copy, and fail unless a test or a model catches each.
#
# usage: ./dev mutate [--turn N] [--list] [--verbose] [TEXT...]
#
#   --turn N    check that all still apply, but plant only a sample; N + 1 takes the next
#   --list      only check that each still applies, and print it
#   --verbose   show how each catcher fails
#   TEXT        only the mutations whose description, file or catcher contains it
#
# The bugs are in tests/mutations/*.toml. docs/models.md explains the method.
source "$(dirname "$0")/lib.sh"

need_package_lists build addons test models
if have ninja; then
    export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
fi
make_scratch
mkdir "$SCRATCH/original"
project_files | xargs -0 cp --parents --preserve=mode,timestamps -t "$SCRATCH/original"
python3 -B tests/mutations/mutate.py --jobs "$JOBS" --scratch "$SCRATCH" "$@"
