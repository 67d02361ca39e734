#!/usr/bin/env bash
# A series of steps goes on after a failure, fails in the end, and ends with the reason.
source "$(dirname "$0")/expect.sh"

# Prints a complaint, buries it under reports of progress, and returns STATUS.
complain() {
    echo "the reason" >&2
    seq --format='[%g/500] Building' 500
    return "$1"
}

# series STATUS: prints the end of the log of a series whose first step returns STATUS.
series() {
    (
        long_step first complain "$1"
        long_step second seq 500
        finish_steps
    ) 2>&1 | tail -n 5
}

accepts "steps that pass" series 0
refuses "a failed step, by name" "failed: first" series 1
refuses "a failed step, with its reason" "the reason" series 1
refuses "a failed step, after the later ones" "second: passed" series 1
