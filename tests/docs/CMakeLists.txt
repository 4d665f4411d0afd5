enable_language(CXX)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
if(TARGET simulator_nvidia)
  set(simulator --simulator $<TARGET_FILE:simulator_nvidia>)
endif()
add_test(NAME docs COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check_docs.py
         --cc ${CMAKE_C_COMPILER} --cxx ${CMAKE_CXX_COMPILER} --library $<TARGET_FILE:infinirt>
         --cuda-include ${INFINIRT_CUDA_INCLUDE_DIR} ${simulator})
set_tests_properties(docs PROPERTIES LABELS compile TIMEOUT 300)
add_test(NAME docs_index COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check_index.py)
