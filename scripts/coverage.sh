#!/usr/bin/env bash
# Report the tests' line and branch coverage of src/.
#
# usage: ./dev coverage [CTEST_ARGUMENT...]
#
# The annotated source is left in build/coverage/report/index.html. A process that aborts writes no
# counts, so the lines that stop a process on misuse show as not run even where a test runs them.
source "$(dirname "$0")/lib.sh"

need_package_lists build addons test
need_packages gcovr

report=build/coverage/report
rm -rf "$report"
mkdir -p "$report"
find build/coverage -name '*.gcda' -delete
export TWILL_TEST_SCALE=${TWILL_TEST_SCALE:-20}
step tests run_tests coverage "$@"

# gcov works out some counts from others. A fiber that is parked at exit, or a fork, upsets the sums.
gcovr --root . --filter src/ -j "$JOBS" --gcov-ignore-parse-errors \
    --json "$report/coverage.json" build/coverage
from_counts=(gcovr --root . --add-tracefile "$report/coverage.json")
say Branches
"${from_counts[@]}" --branches
say Lines
"${from_counts[@]}" --txt --html-details "$report/index.html" --print-summary
finish_steps
