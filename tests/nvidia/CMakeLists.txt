# The simulator's own strictness, through the driver API alone; then the library on top of it.
set(quick_exit TSAN_OPTIONS=atexit_sleep_ms=0) # it would otherwise sleep a second in each process
foreach(name IN ITEMS simulator_order simulator_memory simulator_capture sharing process)
  infinirt_simulated_test(nvidia_${name} FRONTS nvidia SOURCES ${name}.c LIBRARIES simulator_nvidia
                          ENVIRONMENT ${quick_exit})
endforeach()

# The plugin's table, with the driver called beside it as another library would.
foreach(name IN ITEMS patches loops reach)
  infinirt_simulated_test(nvidia_${name} FRONTS nvidia SOURCES ${name}.c
                          LIBRARIES simulator_nvidia plugins_scenario ENVIRONMENT ${quick_exit})
endforeach()

foreach(seed IN ITEMS 1 2 3)
  add_test(NAME nvidia_check_seed_${seed} COMMAND infinirt_tool check nvidia)
  set_tests_properties(nvidia_check_seed_${seed} PROPERTIES TIMEOUT 120
                       ENVIRONMENT "INFINIRT_SIM_SEED=${seed};${quick_exit}" PASS_REGULAR_EXPRESSION
                       "Simulated NVIDIA.*[1-9][0-9]+ passed, 0 failed")
  infinirt_run_on_simulator(nvidia_check_seed_${seed} nvidia)
endforeach()
