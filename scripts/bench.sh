#!/usr/bin/env bash
# Time twill beside its peers, and compare the ratios with the goals.
#
# usage: ./dev bench [--install-peers] [FILTER...] [OPTION...]
#
# A FILTER is a group's name, or a regular expression for rows' names. With none, everything runs,
# which takes about a quarter of an hour. A peer that is not installed is skipped.
#
#   --install-peers        first install the peers' packages
#   --list                 show the rows and their goals, and run nothing
#   -w, --workers 1,2      only these worker counts; others than 1 and 2 run without a goal
#   -c, --contenders A,B   only these of: twill go tokio boost pool atomics epoll libuv liburing
#   -r, --rounds N         samples for each figure (default 5; at most 3 for the slow rows)
#   -s, --seconds S        the length of a sample (default 0.15)
#   -q, --quick            one short sample: checks that everything runs, and measures little
#   --markdown             print the tables as Markdown
#   --json FILE            where the results go (default build/bench/results.json)
#   --svg FILE             draw the chart
#   --from FILE            run nothing, and report the results in FILE
#
# The variable GO names the Go command. bench/README.md describes the workloads.
source "$(dirname "$0")/lib.sh"

if [[ ${1:-} == --install-peers ]]; then
    shift
    need_package_lists bench
fi

# Once set up, go straight to the driver, which rebuilds only what its rows need.
if [[ ! -f build/demo/bench/configured.json ]] || ! have python3; then
    need_package_lists build
    need_packages python3
    configure demo
fi

cd "$CALLER_DIR"
exec python3 "$ROOT/bench/driver" "$@"
