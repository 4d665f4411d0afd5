#!/bin/bash
# Does what a plugin's author does: builds the skeleton against an installed prefix, installs it
# there and checks it. Then again with a plugin.h whose table ends early, as an older one would.
set -euo pipefail
cmake=$1 build=$2 skeleton=$3 bindir=$4 libdir=$5 includedir=$6
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix="$work/moved prefix"
unset INFINI_RT_ROOT INFINI_RT_DEVICES LD_LIBRARY_PATH

"$cmake" --install "$build" --prefix "$work/prefix" >/dev/null
mv "$work/prefix" "$prefix"
cp -r "$skeleton" "$work/source"
"$cmake" -S "$work/source" -B "$work/build" -DInfiniRT_DIR="$prefix/$libdir/cmake/InfiniRT" \
    -DCMAKE_C_FLAGS="-Wall -Wextra -Werror"

build_and_check() {
    rm -f "$prefix/$libdir/infinirt/skeleton.so"
    "$cmake" --build "$work/build" --clean-first
    "$cmake" --install "$work/build"
    "$prefix/$bindir/infinirt" check skeleton "$@" | tee "$work/report"
    grep -Eq '^[1-9][0-9]+ passed, 0 failed' "$work/report"
}

build_and_check
if readelf -d "$prefix/$libdir/infinirt/skeleton.so" | grep libinfinirt; then
    echo "a plugin must not link to the library"
    exit 1
fi

header=$prefix/$includedir/infini/rt/plugin.h
grep -q copy_async "$header"
sed -i '/(\*copy_async)/,/^} infinirtPlugin_t;/c } infinirtPlugin_t;' "$header"
if grep -q '(\*exec_launch)' "$header"; then
    echo "the table was not shortened"
    exit 1
fi
build_and_check --filter copy.,record.
