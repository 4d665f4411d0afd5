#!/bin/bash
# Usage: scripts/check-hardware.sh [--simulated] [BUILD_FOLDER]
# Builds and runs the conformance suite on every real device, then the example, the benchmarks
# and the checks beside cuBLAS, NCCL, PyTorch and Triton, and prints one table. It needs only CMake,
# a compiler and, for NVIDIA, CUDA; it downloads nothing and ends within 8 minutes. Exit status 1
# means that something failed or could not be run; a missed speed goal or a library that is not
# installed is shown, but is not a failure. --simulated takes simulated devices too.
set -uo pipefail

simulated=false
if [[ ${1:-} == --simulated ]]; then
    simulated=true
    shift
fi
if [[ $# -gt 1 || ${1:-} == -* ]]; then
    sed -n '2,7s/^# //p' "$0"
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

# A build's last line only says that it stopped, so its first error is shown instead.
cause() { grep -m 1 -E 'error: |CMake Error|undefined reference' "$log" || tail -n 1 "$log"; }

# step DEVICE STEP SECONDS COMMAND...
# Leaves the output in $log. A failure gets its row here, and success is the caller's to describe.
# Exit status 77 means that the command skipped its work, and its last line says why.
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
    elif ((status == 77)); then
        row "$1" "$2" skipped "$(tail -n 1 "$log")"
    elif ((status != 0)); then
        row "$1" "$2" FAILED "exit status $status: $(cause)"
    fi
    return $status
}

# build NAME EXAMPLES BENCHMARKS TARGET...
# Each part is configured with only what it needs, so that one that is broken costs no other.
build() {
    step "$1" configure 60 cmake -S "$source" -B "$build" -DCMAKE_BUILD_TYPE=Release \
        -DBUILD_TESTING=OFF -DINFINIRT_BUILD_EXAMPLES="$2" -DINFINIRT_BUILD_BENCH="$3" &&
        step "$1" build 180 cmake --build "$build" -j "$(nproc)" --target "${@:4}"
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

# share GUEST COMMAND...   Our calls in one process with another library.
share() {
    local line
    step nvidia:0 "$1" 90 "${@:2}" && row nvidia:0 "$1" passed "$(tail -n 1 "$log")"
    [[ -f $log ]] || return
    while IFS= read -r line; do
        row "" "" "" "$line"
    done < <(grep '^FAILED: ' "$log")
}

# share_built GUEST   CMake leaves a guest out, and says why, if its library is missing.
share_built() {
    local missing
    if missing=$(grep -o "$1 is left out: .*" "$logs/sharing-configure.txt"); then
        row nvidia:0 "$1" skipped "${missing#*: }"
    elif step "$1" build 60 cmake --build "$build/sharing" --target "share_$1"; then
        share "$1" "$build/sharing/share_$1"
    fi
}

share_python() {
    local python=${PYTHON:-python3}
    if command -v "$python" >/dev/null; then
        share "$1" "$python" -B "$source/tests/hardware/sharing/guests.py" \
            "$build/sharing/libsharing.so" "$1"
    else
        row nvidia:0 "$1" skipped "there is no $python"
    fi
}

present() { [[ " ${devices[*]} " == *" $1 "* ]]; }

# Whether nvidia:0 can run a step that needs NVIDIA's own runtime, which the simulator lacks.
runs_cuda() {
    present nvidia:0 || return
    [[ ${names["nvidia:0"]} == Simulated* ]] || return 0
    row nvidia:0 "$1" skipped "the simulator cannot run CUDA code"
    return 1
}

rm -f "$logs"/*.txt
mkdir -p "$logs" || exit 1
# The toolkit's installer leaves nvcc off the PATH, and a machine may have either build program.
PATH+=:${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}/bin
command -v make >/dev/null || export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}

# Every step needs the library, so this is the one failure that ends the run.
build library OFF OFF infinirt_tool || finish
build plugins OFF OFF infinirt_plugins

# A driver that crashes or hangs in the listing must not cost the CPU its steps.
devices=()
declare -A names
step all devices 60 "$build/bin/infinirt" info --verbose || echo "cpu:0 unlisted" >>"$log"
while read -r device name; do
    if present "$device"; then
        continue
    elif [[ $name == Simulated* ]] && ! $simulated; then
        row "$device" device skipped "$name is not hardware"
    else
        row "$device" device found "$name"
        devices+=("$device")
        names[$device]=$name
    fi
done < <(grep -E '^[a-z0-9_]+:[0-9]+ ' "$log")

# Compile for the card itself where nvcc can: a driver older than the toolkit refuses its PTX.
architecture=$(sed -nE '/^nvidia:0 /,/^$/s/^ +architecture +([0-9]+)\.([0-9]+)$/\1\2/p' "$log")
if [[ $architecture && $(nvcc --list-gpu-arch 2>&1) == *"compute_$architecture"* ]]; then
    export CUDAARCHS=${CUDAARCHS:-$architecture}
fi

for device in "${devices[@]}"; do
    conformance "$device"
done

# NVIDIA's runtime library stands in for the vendors that copy its shape.
runs_cuda cudart && build cudart OFF OFF infinirt_cudart &&
    conformance cudart:0 INFINI_RT_ROOT="$build/lib/infinirt-test" INFINI_RT_DEVICES=cpu,cudart

# Only NVIDIA and the CPU have the example's kernels and rows in the benchmarks.
with_example=OFF
if build example ON OFF decode; then
    with_example=ON
    runs_cuda example && example nvidia:0
    present cpu:0 && example cpu:0
fi
with_benchmarks=false
if build benchmarks $with_example ON infinirt-bench; then
    with_benchmarks=true
    present nvidia:0 && benchmarks nvidia:0 120 '^gpu' gpu
fi

if present nvidia:0 && step sharing configure 60 cmake -S "$source/tests/hardware/sharing" \
    -B "$build/sharing" -DCMAKE_BUILD_TYPE=Release -DINFINIRT_BUILD="$build"; then
    share_built driver
    for guest in cublas nccl; do
        runs_cuda $guest && share_built $guest
    done
    for guest in pytorch triton; do
        runs_cuda $guest && share_python $guest
    done
fi

# Last, because any machine can give these if time runs out.
$with_benchmarks && present cpu:0 &&
    benchmarks cpu:0 180 'MISSED$' replay kernel launch alloc decode_small
finish
