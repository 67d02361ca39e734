#!/usr/bin/env bash
# Fails if a file includes one from a later layer.
#
# usage: layers.sh ROOT
set -euo pipefail
cd "${1:?usage: layers.sh ROOT}"

# Earliest first. Those joined by a comma stand level, and may use each other.
layers="base os,arch lockfree fiber sched wait sync blocking io runtime debug"
# Separate libraries. Like the public headers, they may use no layer at all.
addons="tls dns"

# shellcheck disable=SC2016
find include src -type f -name '*.[chS]' -print0 | sort -z |
    xargs -0 awk -v layers="$layers" -v addons="$addons" '
    function complain(text) {
        printf "%s:%d: %s\n", FILENAME, FNR, text
        failed = 1
    }
    BEGIN {
        levels = split(layers, level, " ")
        for (i = 1; i <= levels; i++)
            for (n = split(level[i], names, ","); n > 0; n--)
                rank[names[n]] = i
        for (n = split(addons, names, " "); n > 0; n--)
            addon[names[n]] = 1
    }
    FNR == 1 {
        split(FILENAME, path, "/")
        public = path[1] == "include"
        user = public ? "a public header" : path[2]
        if (!public && !(user in rank) && !(user in addon))
            complain(user " is not a layer")
    }
    /^[ \t]*#[ \t]*include[ \t]*["<]/ {
        split($0, quoted, /["<>]/)
        used = quoted[2]
        if (used ~ /(^|\/)\.\.?\//)
            complain("write this include as \"layer/file.h\"")
        else if (sub(/\/.*/, "", used) && used != user && (used in rank || used in addon) &&
                 !(user in rank && used in rank && rank[used] <= rank[user]))
            complain(user " may not use " used)
    }
    END { exit failed }'
