add_library(order_fixture OBJECT fixture.c)
target_include_directories(order_fixture PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(order_fixture PUBLIC infinirt PkgConfig::cmocka simulator_control)

# order_test(<file> ON <front, or cpu>... [ENVIRONMENT <A=b>...]) runs one program on each device.
function(order_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ON;ENVIRONMENT")
  add_executable(test_order_${name} ${name}.c)
  target_link_libraries(test_order_${name} PRIVATE order_fixture Threads::Threads)
  foreach(device IN LISTS arg_ON)
    set(test order_${name}_${device})
    add_test(NAME ${test} COMMAND test_order_${name})
    set_tests_properties(${test} PROPERTIES TIMEOUT 60 ENVIRONMENT
                         "TEST_DEVICE=${device};INFINI_RT_THREADS=3;${arg_ENVIRONMENT}")
    if(NOT device STREQUAL cpu)
      infinirt_run_on_simulator(${test} ${device})
    endif()
    if(TARGET simulator_${device})
      add_dependencies(test_order_${name} simulator_${device} infinirt_${device})
    endif()
  endforeach()
endfunction()

order_test(deferred ON cpu nvidia amd cambricon ascend kunlun)
order_test(captures ON nvidia amd moore cambricon ascend)
order_test(neighbours ON nvidia amd moore)
order_test(driver_calls ON nvidia)
order_test(queues ON cpu)
order_test(bound ON nvidia)
order_test(checked ON cpu nvidia amd ENVIRONMENT INFINI_RT_CHECK=1)

add_test(NAME order_layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers.sh ${CMAKE_NM}
         $<TARGET_OBJECTS:infinirt_objects> COMMAND_EXPAND_LISTS)
set_tests_properties(order_layers PROPERTIES LABELS compile)
