find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
set(check ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check_abi.py ${CMAKE_C_COMPILER}
          $<TARGET_FILE:infinirt>)
add_test(NAME abi COMMAND ${check})
set_tests_properties(abi PROPERTIES LABELS compile)
add_custom_target(update-abi COMMAND ${check} --update DEPENDS infinirt)
