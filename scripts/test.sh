#!/usr/bin/env bash
# Build everything and run the tests.
#
# usage: ./dev test [CTEST_ARGUMENT...]
#
#   ./dev test -R sync/chan                        the tests whose names match
#   ./dev test -R wake --repeat until-fail:100     hunt a rare failure
source "$(dirname "$0")/lib.sh"

need_package_lists build addons test
want_nginx
run_tests default "$@"
