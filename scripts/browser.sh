#!/usr/bin/env bash
# Use the web example's page in headless Chromium.
#
# usage: ./dev browser
#
# It takes the chromium that is on PATH, or installs one.
source "$(dirname "$0")/lib.sh"

(($# == 0)) || die "usage: ./dev browser"
need_package_lists build addons test
have chromium || need_packages chromium
have chromium || die "there is no chromium on PATH"

quietly build default example_web
TWILL_EXAMPLES=$ROOT/build/default/bin python3 -B tests/examples/web/browser_test.py
