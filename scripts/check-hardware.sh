#!/bin/bash
# Usage: scripts/check-hardware.sh [BUILD_FOLDER]
# Builds the library, then runs the conformance suite, the example and the benchmarks on every real
# device, and prints one table. It downloads nothing and ends within 8 minutes. Exit status 1 means
# that something failed or could not be run; a missed speed goal is shown, but is not a failure.
set -uo pipefail

if [[ $# -gt 1 || ${1:-} == -* ]]; then
    sed -n '2,5s/^# //p' "$0"
    [[ $1 == -h || $1 == --help ]] && exit 0
    exit 2
fi

source=$(cd "$(dirname "$0")/.." && pwd)
build=$(realpath -m -- "${1:-$source/build-hardware}")
logs=$build/logs
deadline=470
table=()
failures=0

# row DEVICE STEP RESULT DETAIL
row() {
    table+=("$(printf '%-12s %-12s %-13s %s' "$@")")
    if [[ $3 == FAILED || $3 == "NOT RUN" ]]; then
        failures=$((failures + 1))
    fi
}

finish() {
    printf '\n%-12s %-12s %-13s %s\n' device step result detail
    printf '%s\n' "${table[@]}"
    echo "Took $SECONDS s. Each step's whole output is in $logs."
    exit $((failures > 0))
}

# step DEVICE STEP SECONDS COMMAND...
# Leaves the output in $log. A failure gets its row here, and success is the caller's to describe.
step() {
    local limit=$((deadline - SECONDS < $3 ? deadline - SECONDS : $3)) status
    log=$logs/${1/:/-}-$2.txt
    if ((limit <= 0)); then
        row "$1" "$2" "NOT RUN" "no time was left"
        return 1
    fi
    echo "$1: $2" >&2
    timeout --kill-after=5 "$limit" "${@:4}" >"$log" 2>&1 </dev/null
    status=$?
    if ((status == 124 || status == 137)); then
        row "$1" "$2" FAILED "stopped after $limit s"
    elif ((status != 0)); then
        row "$1" "$2" FAILED "exit status $status: $(tail -n 1 "$log")"
    fi
    return $status
}

# conformance DEVICE [VARIABLE=VALUE]...
conformance() {
    step "$1" conformance 90 env "${@:2}" "$build/bin/infinirt" check "$1" --timeout 20 &&
        row "$1" conformance passed "$(tail -n 1 "$log")"
}

example() {
    step "$1" example 30 "$build/bin/decode" --device "${1%:*}" &&
        row "$1" example passed "$(grep -E '^(eager|replay):' "$log" | paste -sd ' '), same tokens"
}

# benchmarks DEVICE SECONDS ROWS_TO_SHOW GROUP...
benchmarks() {
    local line
    step "$1" benchmarks "$2" "$build/bin/infinirt-bench" "${@:4}" &&
        row "$1" benchmarks ran "$(tail -n 1 "$log")"
    [[ -f $log ]] || return
    while IFS= read -r line; do
        row "" "" "" "$line"
    done < <(grep -E "$3" "$log" | sed -E 's/  +/ | /g; s/ [| ]*$//')
}

rm -f "$logs"/*.txt
mkdir -p "$logs" || exit 1

# The example and the benchmarks read and write JSON; the suite needs nothing.
extras=OFF
targets=(infinirt_tool infinirt_plugins)
if pkg-config --exists libcjson 2>/dev/null; then
    extras=ON
    targets+=(decode infinirt-bench)
else
    row all "example" "NOT RUN" "it and the benchmarks need pkg-config and cJSON (libcjson-dev)"
fi
step all configure 60 cmake -S "$source" -B "$build" -DCMAKE_BUILD_TYPE=Release \
    -DBUILD_TESTING=OFF -DINFINIRT_BUILD_EXAMPLES=$extras -DINFINIRT_BUILD_BENCH=$extras || finish
compile=(cmake --build "$build" -j "$(nproc)" --target)
step all build 240 "${compile[@]}" "${targets[@]}" || finish
step all devices 60 "$build/bin/infinirt" info --verbose || finish

devices=()
while read -r device name; do
    if [[ $name == Simulated* ]]; then
        row "$device" device skipped "$name is not hardware"
    else
        row "$device" device found "$name"
        devices+=("$device")
    fi
done < <(grep -E '^[a-z0-9_]+:[0-9]+ ' "$log")
present() { [[ " ${devices[*]} " == *" $1 "* ]]; }

for device in "${devices[@]}"; do
    conformance "$device"
done

# NVIDIA's runtime library stands in for the vendors that copy its shape.
if present nvidia:0; then
    step cudart:0 build 30 "${compile[@]}" infinirt_cudart &&
        conformance cudart:0 INFINI_RT_ROOT="$build/lib/infinirt-test" INFINI_RT_DEVICES=cpu,cudart
fi

# Only these two types have the example's kernels and rows in the benchmarks.
if [[ $extras == ON ]] && present nvidia:0; then
    example nvidia:0
    benchmarks nvidia:0 120 '^gpu' gpu
fi
if [[ $extras == ON ]] && present cpu:0; then
    example cpu:0
    benchmarks cpu:0 180 'MISSED$' replay kernel launch alloc decode_small
fi
finish
