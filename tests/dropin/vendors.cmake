# vendor.cpp for each vendor. Where no package has a vendor's headers, stand-ins declare the names
# that ours take from them, as InfiniRT's and InfiniOps' sources spell those.
set(stand_ins ${CMAKE_CURRENT_BINARY_DIR}/stand_ins)

function(stand_in vendor header text)
  file(CONFIGURE OUTPUT ${stand_ins}/${vendor}/${header} CONTENT "#pragma once\n${text}\n")
endfunction()

set(bits "{ unsigned short bits; };")
set(pair "{ unsigned bits; };")
stand_in(metax mcr/mc_runtime.h "typedef struct stream *mcStream_t;")
stand_in(metax common/maca_fp16.h "struct __half ${bits}")
stand_in(metax common/maca_bfloat16.h "struct __maca_bfloat16 ${bits} struct maca_bfloat162 ${pair}")
stand_in(mars hcr/hc_runtime.h "typedef struct stream *hcStream_t;")
stand_in(mars common/hpcc_fp16.h "struct __half ${bits}")
stand_in(mars common/hpcc_bfloat16.h "struct __hpcc_bfloat16 ${bits} struct __hpcc_bfloat162 ${pair}")
stand_in(moore musa_runtime.h "typedef struct stream *musaStream_t;")
stand_in(moore musa_fp16.h "struct half ${bits}")
stand_in(moore musa_bf16.h "struct __mt_bfloat16 ${bits} struct __mt_bfloat162 ${pair}")
stand_in(cambricon cnrt.h "typedef struct queue *cnrtQueue_t;")
stand_in(cambricon bang_fp16.h "struct __half ${bits}")
stand_in(cambricon bang_bf16.h "struct __bang_bfloat16 ${bits}")
stand_in(ascend acl/acl.h "typedef void *aclrtStream;
enum aclDataType { ACL_DT_UNDEFINED = -1, ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE, ACL_INT8,
                   ACL_INT16, ACL_INT32, ACL_INT64, ACL_UINT8, ACL_UINT16, ACL_UINT32, ACL_UINT64 };")

# vendor_test(<vendor> <front> <stream type> <half type> <bfloat16 type> [<folder of real headers>])
function(vendor_test vendor front stream half bfloat)
  set(name dropin_vendor_${vendor})
  set(headers ${ARGN})
  if(NOT headers)
    set(headers ${stand_ins}/${vendor})
  endif()
  if(NOT EXISTS ${headers})
    message(STATUS "No headers for ${vendor}: its C++ headers are not compiled")
    return()
  endif()
  infinirt_simulated_test(${name} FRONTS ${front} SOURCES vendor.cpp)
  string(TOUPPER WITH_${vendor} switch)
  target_compile_definitions(test_${name} PRIVATE ${switch} VENDOR="${vendor}" STREAM=${stream}
                             HALF=${half} BFLOAT=${bfloat}
                             DATA_TYPE_HEADER="infini/rt/${vendor}/data_type_.h"
                             RUNTIME_HEADER="infini/rt/${vendor}/runtime_.h")
  target_include_directories(test_${name} SYSTEM PRIVATE ${headers})
  if(NOT vendor STREQUAL metax)
    # The same source again: linters need not read it, and it compiles faster unoptimised.
    set_target_properties(test_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    target_compile_options(test_${name} PRIVATE -O0)
  endif()
endfunction()

vendor_test(metax metax mcStream_t __half __maca_bfloat16)
if(CMAKE_C_FLAGS MATCHES "-fsanitize" OR CMAKE_CROSSCOMPILING)
  return()
endif()
vendor_test(mars mars hcStream_t __half __hpcc_bfloat16)
vendor_test(moore moore musaStream_t half __mt_bfloat16)
vendor_test(cambricon cambricon cnrtQueue_t __half __bang_bfloat16)
vendor_test(ascend ascend aclrtStream Float16 BFloat16 ${INFINIRT_ACL_INCLUDE})
# These three ship headers that imitate NVIDIA's, so NVIDIA's stand in.
set(cuda cudaStream_t half nv_bfloat16 ${INFINIRT_CUDA_INCLUDE_DIR})
vendor_test(iluvatar iluvatar ${cuda})
vendor_test(hygon hygon ${cuda})
vendor_test(thead ali ${cuda})
