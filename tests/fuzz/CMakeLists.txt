# Two programs, since each input costs libFuzzer a pass over the counters of all the code that is linked. Without
# libFuzzer they are only compiled, for the linters.
function(loadstone_fuzzer name library)
  if(LOADSTONE_SANITIZERS MATCHES fuzzer)
    add_executable(${name} entry.cpp ${ARGN})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT EXCLUDE_FROM_ALL entry.cpp ${ARGN})
  endif()
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${library})
endfunction()

loadstone_fuzzer(engine_fuzzer loadstone_session engine_targets.cpp proto_mutator.cpp)
loadstone_fuzzer(doctor_fuzzer loadstone_doctor doctor_targets.cpp)
