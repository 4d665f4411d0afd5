#!/bin/bash
# Checks the order of the hardware check's steps, and that it goes on after one that fails. A
# stand-in for cmake "builds" programs that only print, and fails for the target in $BROKEN.
set -euo pipefail
script=$(dirname "$0")/../../scripts/check-hardware.sh
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mkdir -p "$folder/path" "$folder/a build/"{bin,sharing}

cat >"$folder/path/cmake" <<'END'
#!/bin/bash
[[ " $* " != *" $BROKEN "* ]] || { printf 'x.c:1: error: the cause\nmake: stopped\n' && exit 2; }
echo "-- nccl is left out: no header"
END
cat >"$folder/program" <<'END'
#!/bin/bash
[[ "${0##*/} $*" != "$BROKEN"* ]] || { echo "it broke" && exit 3; }
[[ $* != *triton ]] || { echo "no module" && exit 77; }
[[ $1 != info ]] || printf 'cpu:0  A CPU\n\nnvidia:0  A GPU\n\nnvidia:1  Simulated GPU\n'
END
chmod +x "$folder/path/cmake" "$folder/program"
for name in bin/{infinirt,decode,infinirt-bench} sharing/share_{driver,cublas}; do
    ln -s "$folder/program" "$folder/a build/$name"
done
export PYTHON=$folder/program

# expect BROKEN STATUS PATTERN...   The table must have rows that match the patterns, in order.
expect() {
    local status=0 table IFS='*'
    table=$(BROKEN=$1 PATH=$folder/path:$PATH "$script" "$folder/a build" 2>/dev/null | tr -s ' ') ||
        status=$?
    local rows="${*:3}"
    # shellcheck disable=SC2053 # a pattern
    if [[ $status != "$2" || $table != *$rows* ]]; then
        printf 'With "%s" broken, expected status %s and: %s\nGot %s:%s\n' "$1" "$2" "$rows" \
            "$status" "$table"
        exit 1
    fi
}

suite="nvidia:0 conformance passed" example="nvidia:0 example passed" last="cpu:0 benchmarks ran"
expect nothing 0 "nvidia:1 device skipped" "$suite" "cudart:0 conformance passed" "$example" "$last"
expect decode 1 "$suite" "example build FAILED exit status 2: x.c:1: error: the cause" "$last"
expect -DINFINIRT_BUILD_EXAMPLES=ON 1 "$suite" "example configure FAILED" "$last"
expect infinirt-bench 1 "$suite" "$example" "benchmarks build FAILED"
expect "infinirt check cpu" 1 "cpu:0 conformance FAILED exit status 3: it broke" "$suite" "$last"
expect "infinirt info" 1 "all devices FAILED" "cpu:0 conformance passed" "$last"
expect infinirt_tool 1 "library build FAILED"
expect nothing 0 "driver passed" "cublas passed" "nccl skipped no header" "pytorch passed" \
    "triton skipped no module"
expect share_cublas 1 "driver passed" "cublas build FAILED" "pytorch passed" "$last"
PYTHON=absent expect nothing 0 "pytorch skipped there is no absent"
