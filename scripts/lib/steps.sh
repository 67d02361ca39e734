# shellcheck shell=bash
# A series of checks that goes on after a failure, and fails in the end.

FAILED_STEPS=()

# step NAME COMMAND...: runs one of a series of checks, and goes on if it fails. Bash turns off
# `set -e` inside it, so a function given here has to return its own failures.
step() {
    local name=$1 start=$SECONDS
    shift
    if "$@"; then
        say "$name: passed in $((SECONDS - start)) s"
    else
        say "$name: FAILED"
        FAILED_STEPS+=("$name")
    fi
}

declare -A FAILURE_EXCERPTS=()

# long_step NAME COMMAND...: a step whose failure finish_steps shows again, for those who see only the
# end of a long log. The lines that report progress are left out of that.
long_step() {
    step "$1" keep_failure "$@"
}

keep_failure() {
    local progress='^\[ *[0-9]+(%|/[0-9]+)\] |^ +Start +[0-9]+: | Passed +[0-9.]+ sec$|^caught |^\[ (RUN|      OK)'
    local log status=0
    log=$(mktemp) || return
    "${@:2}" 2>&1 | tee "$log" || status=$?
    ((status == 0)) || FAILURE_EXCERPTS[$1]=$(grep -Eav "$progress" "$log" | tail -n 100)
    rm -f "$log"
    return "$status"
}

BACKGROUND_STEPS=()

# background_step NAME PROGRAM...: a long step that runs beside the later ones, but only on processors
# that they leave idle, as tests do while they wait. It may stand still for minutes, so it must have no
# time limits. finish_steps waits for it, and shows its output.
background_step() {
    local log failures=${#FAILED_STEPS[@]} idle=(chrt --idle 0)
    "${idle[@]}" true 2>/dev/null || idle=(nice -n 19)
    log=$(mktemp)
    say "$1: started in the background"
    (
        # Bash would have it ignore Ctrl-C.
        step "$1" env --default-signal=INT,QUIT "${idle[@]}" "${@:2}"
        ((${#FAILED_STEPS[@]} == failures))
    ) &>"$log" &
    BACKGROUND_STEPS+=("$! $1 $log")
}

# replay LOG STATUS
replay() {
    cat "$1" && rm "$1" && return "$2"
}

await_background_steps() {
    local entry process name log status
    for entry in "${BACKGROUND_STEPS[@]}"; do
        read -r process name log <<<"$entry"
        wait "$process" && status=0 || status=$?
        keep_failure "$name" replay "$log" "$status" || FAILED_STEPS+=("$name")
    done
    BACKGROUND_STEPS=()
}

# finish_steps: fails if any step did.
finish_steps() {
    local name
    await_background_steps
    for name in "${!FAILURE_EXCERPTS[@]}"; do
        printf '== What %s printed:\n%s\n' "$name" "${FAILURE_EXCERPTS[$name]}" >&2
    done
    ((${#FAILED_STEPS[@]} == 0)) || die "failed: ${FAILED_STEPS[*]}"
}
