#!/usr/bin/env bash
# Time twill beside its peers, and compare the ratios with the goals.
#
# usage: ./dev bench [--install-peers] [FILTER...] [OPTION...]
#
# A FILTER is a group's name, or a regular expression for rows' names. With none, everything runs,
# which takes about 30 minutes on two CPUs. A peer that is not installed is skipped.
#
#   --install-peers        first install the peers' packages
#   --list                 show the rows and their goals, and run nothing
#   -w, --workers 1,2      only these worker counts (default 1, 2, 4, ... and the number of CPUs)
#   -c, --contenders A,B   only these of: twill go tokio boost pool atomics epoll libuv liburing nginx
#                          plain openmp threads c
#   -r, --rounds N         samples for each figure (default: the row's own, which --list shows)
#   -s, --seconds S        the length of a sample (default: the row's own)
#   -q, --quick            one short sample: checks that everything runs, and measures little
#   --markdown             print one Markdown table, without the goals
#   --json FILE            where the results go (default build/bench/results.json)
#   --svg FILE             draw the chart
#   --from FILE...         run nothing, and report these results; a later file's rows win
#
# The variable GO names the Go command. bench/README.md describes the workloads.
source "$(dirname "$0")/lib.sh"

if [[ ${1:-} == --install-peers ]]; then
    shift
    need_package_lists bench
    unpack_nginx
fi

# Once set up, go straight to the driver, which rebuilds only what its rows need.
if [[ ! -f build/demo/bench/configured.json ]] || ! have python3; then
    need_package_lists build
    need_packages python3
    configure demo
fi

cd "$CALLER_DIR"
exec python3 "$ROOT/bench/driver" "$@"
