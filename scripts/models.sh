#!/usr/bin/env bash
# Model-check the lock-free code, the wait layer, the scheduler and socket reads.
#
# usage: ./dev models [--ci] [--seed N] [--times N] [--deeper N] [FILE[/PATTERN]...]
#
#   --ci         seed 0, so that every run is the same; otherwise the seed is new each time
#   --times N    N times as many random executions
#   --deeper N   N more preemptions in each exhaustive search; each costs 5 to 50 times more
#   FILE         only tests/models/FILE_model.c; with a shell PATTERN, only those of its models
#
# A failure prints the steps that led to it. docs/models.md explains the rest.
source "$(dirname "$0")/lib.sh"

seed=$RANDOM
times=1
deeper=0
chosen=()
while (($# > 0)); do
    case $1 in
    --ci) seed=0 ;;
    --seed | --times | --deeper)
        [[ ${2-} =~ ^[0-9]+$ ]] || die "$1 needs a number"
        printf -v "${1#--}" %s "$2"
        shift
        ;;
    *)
        [[ -f tests/models/${1%%/*}_model.c ]] || die "there is no option or model file named $1"
        chosen+=("$1")
        ;;
    esac
    shift
done
if ((${#chosen[@]} == 0)); then
    for file in tests/models/*_model.c; do
        chosen+=("$(basename "$file" _model.c)")
    done
fi

programs=()
runs=()
for choice in "${chosen[@]}"; do
    programs+=("build/models/${choice%%/*}_model")
    [[ $choice == */* ]] || choice+='/*'
    runs+=("${programs[-1]}" "${choice#*/}")
done

need_package_lists models
make -f tests/models/Makefile -j "$JOBS" "${programs[@]}"
# Each program's report comes whole.
# shellcheck disable=SC2016
printf '%s\0' "${runs[@]}" | xargs -0 -n 2 -P "$JOBS" bash -c \
    'report=$("$4" -s "$1" -t "$2" -d "$3" -- "$5" 2>&1) && status=0 || status=1
    printf "== %s\n%s\n" "${4##*/}" "$report"
    exit "$status"' models "$seed" "$times" "$deeper" ||
    die "a model failed; --seed $seed repeats this run"
say "Every model passed in $SECONDS s"
