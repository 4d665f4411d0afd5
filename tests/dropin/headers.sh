#!/bin/bash
# Compiles our headers alone, and beside InfiniCore's (foreign/) in either order.
# Usage: headers.sh CC CXX
set -euo pipefail
cd "$(dirname "$0")"
c=("$1" -xc -std=c11)
cxx=("$2" -xc++ -std=c++17)

# compiles SOURCE COMPILER...
compiles() {
    printf '%b\n' "$1" |
        "${@:2}" -Wall -Wextra -Wpedantic -Werror -fsyntax-only -I ../../include - ||
        { printf 'FAILED with %s:\n%b\n' "${*:2}" "$1" && exit 1; }
}

for header in ../../include/{*,infini/*,infini/rt/*}.h; do
    compiles "#include \"$header\"" "${c[@]}"
    compiles "#include \"$header\"" "$2" -xc++ -std=c++11
done
compiles 'extern "C" {\n#include <infini/rt.h>\n}' "${cxx[@]}" -fno-exceptions -fno-rtti
compiles '#include <infini/rt.h>' "$2" -xc++ -std=c++20

# What InfiniCore's other headers need of the two, and a call that only ours declares.
uses='__INFINI_C __export infiniStatus_t f(infiniDtype_t type, infinirtStream_t stream) {
    return type == INFINI_DTYPE_BF16 ? infinirtRecordBegin(stream) : INFINI_STATUS_OUT_OF_MEMORY;
}'
ours='#include <infini/rt.h>\n'
theirs='#include "foreign/infinirt.h"\n'
for source in "$ours$theirs" "$theirs$ours" '#include "foreign/infinicore.h"\n'"$ours$theirs" \
    '#include <infinirt.h>\n'; do
    compiles "$source$uses" "${c[@]}"
    compiles "$source$uses" "${cxx[@]}"
done
# With theirs on the include path, what is new in it survives ours coming first.
compiles "$ours#include <infinirt.h>\nint mars = INFINI_DEVICE_MARS;" "${c[@]}" -I foreign

# enables 'BITS' SOURCE SWITCH...: BITS has a digit for each device type, in Device::Type's order.
enables() {
    local checks='' type
    for ((type = 0; type < ${#1}; type++)); do
        checks+="static_assert(infini::rt::DeviceEnabled<infini::rt::Device::Type($type)>::value == ${1:type:1});\n"
    done
    compiles "$ours$2\n$checks" "${cxx[@]}" "${@:3}"
}
enables 1111111111 ''
enables 1000000000 '' -DWITH_CPU
enables 1000000000 '' -DENABLE_KUNLUN_API
enables 1010101010 '' -DENABLE_{CAMBRICON,METAX,ILUVATAR,ALI}_API
enables 1101010101 '' -DENABLE_{NVIDIA,ASCEND,MOORE,HYGON,MARS}_API
enables 1100010000 '#include <infini/rt/moore/device_.h>' -DWITH_NVIDIA
