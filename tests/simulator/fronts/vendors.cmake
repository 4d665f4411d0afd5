# The fronts. Each is named after the device type whose plugin is pointed at it:
#   <type>                 all that is known of the vendor's library
#   <type>_minimal         only what InfiniRT calls (for Kunlun, runtime 4.33)
#   amd_hip5               stream callbacks in place of hipLaunchHostFunc
#   kunlun_renumbered      devices whose ids do not start at 0
#   hygon_cuda, ali_native the other API of the two
#   <type>_by_<vendor>     that vendor's working imitation, which the type's plugin must refuse
# A vendor's driver library is a second name for its runtime, so that the two share one device.

foreach(shape IN ITEMS amd hygon metax mars moore hggc cuda)
  simulator_objects(simulator_shape_${shape} fronts/cuda_shaped/runtime.c)
  target_compile_definitions(simulator_shape_${shape} PRIVATE SHAPE_${shape})
endforeach()
# Linters need not read the one file seven times.
set_target_properties(simulator_shape_hygon simulator_shape_mars simulator_shape_hggc
                      simulator_shape_cuda PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
foreach(vendor IN ITEMS cambricon kunlun iluvatar)
  simulator_objects(simulator_${vendor}_calls fronts/${vendor}.c)
endforeach()
simulator_objects(simulator_ascend_calls fronts/ascend/runtime.c fronts/ascend/instances.c)
simulator_objects(simulator_hip_rules fronts/cuda_shaped/hip_rules.c)
simulator_objects(simulator_kunlun_renumbered_calls fronts/kunlun.c)
target_compile_definitions(simulator_kunlun_renumbered_calls PRIVATE FIRST_ID=4)

function(cuda_shaped_fronts front prefix path)
  set(calls SetDevice GetDevice GetDeviceCount DeviceSynchronize Malloc MallocHost Free FreeHost
      MemGetInfo Memcpy MemcpyAsync Memset MemsetAsync StreamCreate StreamDestroy StreamSynchronize
      StreamWaitEvent EventCreate EventCreateWithFlags EventRecord EventQuery EventSynchronize
      EventDestroy EventElapsedTime StreamBeginCapture StreamEndCapture GraphDestroy
      GraphInstantiate GraphExecDestroy GraphLaunch)
  list(TRANSFORM calls PREPEND ${prefix})
  simulator_front(${front} ${path} ${ARGN})
  simulator_front(${front}_minimal ${path} ${ARGN} ONLY ${calls})
endfunction()

set(amd OBJECTS simulator_shape_amd simulator_hip_rules)
set(hygon OBJECTS simulator_shape_hygon simulator_hip_rules)
cuda_shaped_fronts(amd hip lib/libamdhip64.so.6 ROOT ROCM_PATH ${amd}
                   LINKS lib/libamdhip64.so)
simulator_front(amd_hip5 lib/libamdhip64.so.5 ROOT ROCM_PATH ${amd}
                LINKS lib/libamdhip64.so
                WITHOUT hipLaunchHostFunc hipStreamGetDevice hipRuntimeGetVersion hipUserObject*)
simulator_front(amd_by_hygon lib/libgalaxyhip.so.5 ROOT ROCM_PATH ${hygon}
                LINKS lib/libamdhip64.so)
cuda_shaped_fronts(hygon hip hip/lib/libgalaxyhip.so.5 ROOT DTK_ROOT ${hygon}
                   LINKS hip/lib/libamdhip64.so)
simulator_front(hygon_cuda cuda/cuda/lib64/libcudart.so ROOT DTK_ROOT OBJECTS simulator_shape_cuda
                LINKS cuda/cuda/lib64/libcuda.so)
cuda_shaped_fronts(metax mc lib/libmcruntime.so ROOT MACA_PATH OBJECTS simulator_shape_metax
                   LINKS tools/cu-bridge/lib/libcudart.so)
cuda_shaped_fronts(mars hc lib/libhcruntime.so ROOT HPCC_PATH OBJECTS simulator_shape_mars)
cuda_shaped_fronts(moore musa lib/libmusart.so.4 ROOT MUSA_ROOT OBJECTS simulator_shape_moore
                   LINKS lib/libmusart.so lib/libmusa.so.1)
cuda_shaped_fronts(iluvatar cuda lib64/libcudart.so.10.2 ROOT COREX_HOME
                   OBJECTS simulator_shape_cuda simulator_iluvatar_calls
                   LINKS lib64/libcudart.so lib64/libcuda.so.1)
cuda_shaped_fronts(qy cuda sdk/lib/libcurt.so ROOT QY_ROOT OBJECTS simulator_shape_cuda
                   WITHOUT cu[A-Z]*)
cuda_shaped_fronts(ali cuda CUDA_SDK/lib64/libcudart.so ROOT PPU_SDK OBJECTS simulator_shape_cuda
                   LINKS CUDA_SDK/lib64/libcuda.so)
simulator_front(ali_native lib/libhggcrt1.so ROOT PPU_SDK OBJECTS simulator_shape_hggc
                LINKS lib/libhggc.so)

set(cambricon lib64/libcnrt.so ROOT NEUWARE_HOME OBJECTS simulator_cambricon_calls)
simulator_front(cambricon ${cambricon} LINKS lib64/libcndrv.so)
simulator_front(cambricon_minimal ${cambricon}
                ONLY cnrtGetDeviceCount cnrt?etDevice cnrtSyncDevice cnrtMalloc cnrtFree cnrtMemcpy
                cnrtMemcpyAsync_V2 cnrtMemset* cnrtQueueCreate cnrtQueueDestroy cnrtQueueSync
                cnrtQueueBeginCapture cnrtQueueEndCapture cnrtTaskTopo*Destroy
                cnrtTaskTopoInstantiate cnrtTaskTopoEntityInvoke)

# The minimal one is also an older release: it has the older file name, and no capture.
set(ascend ROOT ASCEND_HOME_PATH OBJECTS simulator_ascend_calls)
simulator_front(ascend lib64/libacl_rt.so ${ascend} LINKS lib64/libopapi.so)
simulator_front(ascend_minimal lib64/libascendcl.so ${ascend}
                ONLY aclInit aclrtGetDeviceCount aclrt?etDevice aclrtSynchronizeDevice aclrtMalloc
                aclrtFree aclrtMemcpy* aclrtMemset* aclrt*Stream)

set(kunlun xre/so/libxpurt.so.2 ROOT KUNLUN_HOME OBJECTS simulator_kunlun_calls
    LINKS xre/so/libxpurt.so)
simulator_front(kunlun ${kunlun})
simulator_front(kunlun_renumbered xre/so/libxpurt.so ROOT KUNLUN_HOME
                OBJECTS simulator_kunlun_renumbered_calls)
simulator_front(kunlun_minimal ${kunlun} WITHOUT xpu_memcpy_async xpu_event_query)

find_path(INFINIRT_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
          PATH_SUFFIXES include)
if(NOT INFINIRT_CUDA_INCLUDE_DIR)
  message(STATUS "No cuda.h: the tests on the simulated NVIDIA driver will be skipped")
  return()
endif()

simulator_objects(simulator_driver_calls fronts/nvidia/devices.c fronts/nvidia/memory.c
                  fronts/nvidia/streams.c fronts/nvidia/graphs.c fronts/nvidia/nodes.c)
target_include_directories(simulator_driver_calls SYSTEM PRIVATE ${INFINIRT_CUDA_INCLUDE_DIR})
set(driver OBJECTS simulator_driver_calls)

simulator_front(nvidia lib/libcuda.so.1 SEARCH lib ${driver})
target_include_directories(simulator_nvidia SYSTEM INTERFACE ${INFINIRT_CUDA_INCLUDE_DIR})
simulator_library(simulator_nvml nvidia/lib/libnvidia-ml.so.1 fronts/nvidia/nvml.c)
add_dependencies(simulator_nvidia simulator_nvml)

# A driver from before CUDA 12.4, which cannot tell a kernel's parameters.
simulator_front(nvidia_older lib/libcuda.so.1 SEARCH lib ${driver} WITHOUT cuFuncGetParamInfo)

simulator_front(nvidia_by_iluvatar lib64/libcuda.so.1 SEARCH lib64 ${driver}
                simulator_iluvatar_calls)
simulator_front(nvidia_by_metax lib/libsymbol_cu.so SEARCH tools/cu-bridge/lib ${driver}
                LINKS tools/cu-bridge/lib/libcuda.so.1)
simulator_front(nvidia_by_mars lib/libruntime_cu.so SEARCH tools/cu-bridge/lib ${driver}
                LINKS tools/cu-bridge/lib/libcuda.so.1)
simulator_front(nvidia_by_kunlun so/libxpucuda.so.515.58.kunlun SEARCH so ${driver}
                LINKS so/libcuda.so.1)
simulator_front(nvidia_by_hygon cuda/cuda/lib64/libcuda.so.1 ROOT DTK_ROOT SEARCH cuda/cuda/lib64
                ${driver})
simulator_front(nvidia_by_ali CUDA_SDK/lib64/libcuda.so.1 ROOT PPU_SDK SEARCH CUDA_SDK/lib64
                ${driver})
