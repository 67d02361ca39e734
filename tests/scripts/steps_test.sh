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

# overlap STATUS: the first step can end only once the second has run.
overlap() {
    rm -f go
    mkfifo go
    (
        # shellcheck disable=SC2016
        background_step first timeout 100 sh -c 'cat go && exit "$1"' first "$1"
        long_step second timeout 100 sh -c 'echo "the reason" >go'
        finish_steps
    ) 2>&1 | tail -n 4
}

accepts "a step in the background" overlap 0
refuses "a failure in the background, by name" "failed: first" overlap 1
refuses "a failure in the background, with its reason" $'printed:\nthe reason' overlap 1
