#!/bin/bash
# Usage: tests/decode/fuzz.sh [SECONDS]   Fuzzes the example's model reader, in build-fuzz/.
set -euo pipefail
cd "$(dirname "$0")/../.."
models=$PWD/tests/decode/models

CC=clang CFLAGS="-O1 -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all" \
    cmake -B build-fuzz -G Ninja -DCMAKE_BUILD_TYPE=None -DINFINIRT_BUILD_EXAMPLES=ON \
    -DINFINIRT_EXAMPLE_CUDA=OFF -DINFINIRT_FUZZ=ON
cmake --build build-fuzz --target fuzz_reader
cd build-fuzz

seed() { for file in "$@"; do cat "$file" && printf '<next>'; done; }
mkdir -p corpus
seed "$models"/mixtral/{config.json,model.safetensors} >corpus/single
seed "$models"/llama/config.json /dev/null "$models"/llama/{*.index.json,*.safetensors} >corpus/shards
# Mutations of the whole models mostly hit weights. In these, they hit the structure.
seed "$models"/llama/config.json >corpus/config
header='{"model.embed_tokens.weight":{"dtype":"BF16","shape":[1,2],"data_offsets":[0,4]}}'
printf '{"model_type":"llama","vocab_size":1,"hidden_size":2,"intermediate_size":1,%s<next>%b%s1234' \
    '"num_hidden_layers":1,"num_attention_heads":1}' \
    "\\x$(printf %x ${#header})\\0\\0\\0\\0\\0\\0\\0" "$header" >corpus/header

bin/fuzz_reader -max_total_time="${1:-180}" -print_final_stats=1 corpus
