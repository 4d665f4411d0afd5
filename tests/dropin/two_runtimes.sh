#!/bin/bash
# InfiniCore's own libinfinirt.so comes first in the process, and an operator library needs a renamed
# copy of ours. The other runtime here exports all of our names but the one that leads to the C++
# layer's table, and each of them aborts.
# Usage: two_runtimes.sh CC CXX LIBRARY
set -euo pipefail
cc=$1 cxx=$2 library=$3
include=$(realpath "$(dirname "$0")/../../include")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cat >operators.cpp <<'END'
#include <infini/rt.h>
#include <cstdio>
using namespace infini::rt;
extern "C" int operate() {
    void *memory = nullptr;
    const int value = 7;
    if (runtime::Malloc(&memory, 4) ||
        runtime::Memcpy(memory, &value, 4, runtime::kMemcpyHostToDevice)) {
        return 1;
    }
    const TensorView view(memory, {1}, DataType::kInt32, runtime_device_type());
    return LaunchOp("print", 0, {}, nullptr, [&](auto...) { std::puts(view.ToString().c_str()); }) ||
           runtime::Runtime<Device::Type::kCpu>::DeviceSynchronize() || runtime::Free(memory);
}
END
"$cxx" -std=c++17 -shared -fPIC -DWITH_METAX -I "$include" operators.cpp "$library" -o liboperators.so
cp "$library" libprivate.so
patchelf --set-soname libprivate.so libprivate.so
patchelf --replace-needed libinfinirt.so libprivate.so liboperators.so
ln -s "$(dirname "$library")/infinirt" .

nm -D --defined-only -j "$library" | grep -vx infinirtGetCalls |
    sed 's/.*/void &(void) { __builtin_abort(); }/' | "$cc" -shared -fPIC -xc - -o libinfinirt.so
echo 'int operate(void); int main(void) { return operate(); }' |
    "$cc" -xc - -L. -Wl,--no-as-needed,-rpath-link,. -linfinirt -loperators -o program

LD_LIBRARY_PATH=$work ./program | grep -Fx "tensor([7], dtype=int32, device='metax:0')"

# Without its GPU the program fails. It does not go on with the CPU.
status=0
INFINI_RT_DEVICES=cpu LD_LIBRARY_PATH=$work ./program || status=$?
[ "$status" = 1 ]
