# The extensions of the released wheels, which `make wheel` asks for. They need no interpreter, so they cross-build, and
# they share one build of the engine.
#
# LOADSTONE_WHEEL_PYTHONS is a folder with the headers and import libraries of each Python, in 3.10/ and so on.
# LOADSTONE_NANOBIND is the folder of nanobind's package.

include(${CMAKE_CURRENT_LIST_DIR}/extension.cmake)

add_custom_target(wheel_extensions)
foreach(minor 10 11 12)
  set(python ${LOADSTONE_WHEEL_PYTHONS}/3.${minor})
  set(binder nanobind_3${minor})
  set(extension extension_3${minor})

  add_library(${binder} STATIC EXCLUDE_FROM_ALL ${LOADSTONE_NANOBIND}/src/nb_combined.cpp)
  target_include_directories(${binder} SYSTEM PUBLIC ${LOADSTONE_NANOBIND}/include
    ${LOADSTONE_NANOBIND}/ext/robin_map/include $<IF:$<BOOL:${WIN32}>,${python}/include,${python}/include/python3.${minor}>)
  target_compile_definitions(${binder} PRIVATE NB_BUILD NB_COMPACT_ASSERTIONS PUBLIC NB_DOMAIN=loadstone)
  target_compile_options(${binder} PRIVATE -w -fno-strict-aliasing -ffunction-sections -fdata-sections)
  loadstone_python_headers(${binder})

  if(minor EQUAL 12)
    target_compile_definitions(${binder} PUBLIC Py_LIMITED_API=0x030C0000)
    set(import_library python3.lib)
  else()
    set(import_library python3${minor}.lib)
  endif()
  add_library(${extension} MODULE EXCLUDE_FROM_ALL)
  target_link_libraries(${extension} PRIVATE ${binder} $<$<BOOL:${WIN32}>:${python}/libs/${import_library}>)
  loadstone_extension(${extension})
  set_target_properties(${extension} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/wheels)
  add_dependencies(wheel_extensions ${extension})
endforeach()
