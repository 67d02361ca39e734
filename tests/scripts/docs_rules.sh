#!/usr/bin/env bash
# The docs check fails on each kind of fault that it is there to find.
#
# usage: docs_rules.sh FOLDER_OF_LIBTWILL
# shellcheck disable=SC2016
source "$(dirname "$0")/expect.sh"

libraries=$1
cp -r "$ROOT/include" .

docs() {
    python3 "$ROOT/scripts/docs" "$@"
}

# with_header JOB TEXT: runs a job once a header has been added.
with_header() {
    printf '/* A sample. */\n\n%b\n' "$2" >include/twill/sample.h
    docs "$1"
}

mentions() {
    printf '%b\n' "$1" >page.md
    docs mentions page.md include/twill/fiber.h
}

# program MARK STATEMENTS [TEXT_AFTER]
program() {
    printf '```%s\n#include <stdio.h>\nint main(void) { %s }\n```\n%b\n' "$1" "$2" "${3:-}" >page.md
    docs programs "$libraries" page.md
}

# session TEXT: follows a server that only says where it is.
session() {
    program "c http" 'puts("listening on 127.0.0.1:9"); fflush(stdout);' "\`\`\`session\n$1\n\`\`\`"
}

call='TWILL_API int twill_a(void);'
accepts "a documented call" with_header write "/** Does a. */\n$call"
accepts "a current reference" docs current
refuses "a stale reference" "reference.md is out of date" with_header current "/** B. */\n$call"
refuses "an undocumented call" "twill_a has no" with_header write "$call"
refuses "a plain comment" "twill_a has no" with_header write "/* Does a. */\n$call"
refuses "a shared comment" "twill_b has no" with_header write "/** A. */\n$call\n${call/_a/_b}"
refuses "a conditional call" "twill_a is hidden" with_header write "#ifdef A\n$call\n#endif"
rm include/twill/sample.h
refuses "a page with no header" "twill_sample.3 is out of date" docs current

accepts "what exists" mentions '# The `end`, now\n[a](#the-end-now) [b](include) twill_spawn'
refuses "a missing file" "page.md:2: there is no file gone.md" mentions '\n[a](gone.md)'
refuses "a missing heading" "no heading page.md#gone" mentions '# Here\n[a](page.md#gone)'
refuses "an unknown name" "has no twill_gone" mentions '`twill_gone`'
refuses "an unknown command" "no command ./dev gone" mentions '`./dev gone`'

accepts "the right output" program c 'puts("a");' '```output\na\n```'
accepts "a fragment" program "c fragment" '...'
refuses "other output" "printed something else" program c 'puts("b");' '```output\na\n```'
refuses "a warning" "page.md:3:" program c 'int unused;'
refuses "a failure" "status 3" program c 'return 3;'
refuses "an unknown mark" "a C block is marked" program "c skip" ''
refuses "a server that does not serve" "did not say where" program "c server" 'puts("hello");'

accepts "commands that print what is shown" session '$ echo 127.0.0.1:8080 | \\\n  cut -d: -f2\n9\n$ true'
refuses "a command that prints something else" "printed something else" session '$ echo a\nb'
refuses "a command that fails" "status 3" session '$ exit 3'
refuses "a session with no command" "has to follow" session 'curl'
