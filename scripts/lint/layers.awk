# The rules of layers.sh. It reads the sources, and then the symbols of their objects.

function complain(place, text) {
    printf "%s: %s\n", place, text
    failed = 1
}

# The layer or library of a path below src/, or "".
function layer_of(path) {
    if (match(path, /^lib\/[^\/]+\//))
        return substr(path, 1, RLENGTH - 1)
    while (sub(/\/[^\/]*$/, "", path))
        if (path in rank)
            return path
    return ""
}

function library_of(layer) {
    return layer ~ /^lib\// ? layer : "twill"
}

function may_use(user, used) {
    if (user in rank && used in rank)
        return rank[used] < rank[user] || group[used] == group[user]
    return user == used
}

function check_link(source, symbol,    user, used) {
    user = layer_of(substr(source, 5))
    # Libraries may reuse each other's internal names, so a file's own library comes first.
    if ((library_of(user), symbol) in definer_within)
        used = definer_within[library_of(user), symbol]
    else if (symbol in definer)
        used = definer[symbol]
    else
        return
    if (!may_use(user, used) && !(user ~ /^lib\// && symbol ~ /^twill_/))
        complain(source, user " may not use " used ", which defines " symbol)
}

BEGIN {
    for (level = split(ENVIRON["LAYERS"], lines, "\n"); level > 0; level--)
        for (g = split(lines[level], groups, " "); g > 0; g--)
            for (n = split(groups[g], names, ","); n > 0; n--) {
                rank[names[n]] = level
                group[names[n]] = groups[g]
            }
}

reading_symbols {
    layer = layer_of(substr($1, 5))
    if (layer == "")
        next
    if ($3 ~ /^[Uvw]$/) {
        needer[++needs] = $1
        needed[needs] = $2
    } else if (layer != "lib/libc") { # what it defines, others get from the C library
        definer[$2] = definer_within[library_of(layer), $2] = layer
    }
    next
}

FNR == 1 {
    layer = FILENAME ~ /^include\// ? "a public header" : layer_of(substr(FILENAME, 5))
    if (layer == "")
        complain(FILENAME, "this is in no layer")
}

layer != "" && /^[ \t]*#[ \t]*include[ \t]*["<]/ {
    split($0, quoted, /["<>]/)
    path = quoted[2]
    other = layer_of(path)
    # A path from the file's own folder would hide which layer it reaches.
    if (path ~ /(^|\/)\.\.?\// || (other == "" && /include[ \t]*"[^"]*\// && path !~ /^twill\//))
        complain(FILENAME ":" FNR, "write this include as \"layer/file.h\"")
    else if (other != "" && !may_use(layer, other) && (layer "," path) != "lib/libc,bridge/interface.h")
        complain(FILENAME ":" FNR, layer " may not use " other)
}

END {
    for (i = 1; i <= needs; i++)
        check_link(needer[i], needed[i])
    exit failed
}
