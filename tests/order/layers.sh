#!/bin/bash
# Usage: layers.sh NM OBJECT...
# Holds the core's layers to one direction, by the symbols that each object file needs. A layer may
# use itself and those before it, and the CPU device is reached through `rt_host` alone.
set -euo pipefail
layers='base trace threads devices/cpu runtime memory work graph/plan graph/record graph/replay api'

"$1" --extern-only --print-file-name --portability "${@:2}" | awk -v layers="$layers" '
function complain(text) { print text; failed = 1 }
function rank(file, i) {
    for (i = 1; i <= count; i++) if (index(file, layer[i] "/") == 1) return i
    complain(file " is in no layer")
}
BEGIN { count = split(layers, layer) }
{
    sub(/.*\.dir\/(\.\/)?/, "")
    sub(/\.o:$/, "", $1)
    if ($3 == "U") needs[$1, $2]; else home[$2] = $1
}
END {
    if (home["rt_host"] !~ /^devices\/cpu\//) complain("rt_host was not found in the CPU device")
    for (need in needs) {
        split(need, part, SUBSEP); file = part[1]; symbol = part[2]
        if (!(symbol in home)) continue
        if (rank(home[symbol]) > rank(file))
            complain(file " uses " symbol ", of the later " home[symbol])
        else if (home[symbol] ~ /^devices\// && file !~ /^devices\// && symbol != "rt_host")
            complain(file " uses " symbol " of " home[symbol] ", past rt_host")
    }
    exit failed
}'
