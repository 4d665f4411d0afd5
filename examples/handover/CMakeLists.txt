add_executable(handover main.c)
target_link_libraries(handover PRIVATE InfiniRT::infinirt)

if(BUILD_TESTING)
  add_test(NAME handover COMMAND handover)
  set_tests_properties(handover PROPERTIES ENVIRONMENT INFINI_RT_DEVICES=cpu LABELS native
                       TIMEOUT 60 PASS_REGULAR_EXPRESSION "decode appended to the same memory")
endif()
