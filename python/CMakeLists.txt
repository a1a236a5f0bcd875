find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_STATIC NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN loadstone native/module.cpp native/values.cpp)
target_link_libraries(_native PRIVATE loadstone_runtime)
loadstone_link_standalone(_native)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(_native PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
  # Debian's pyconfig.h includes a file from /usr/include, which a compiler with its own sysroot does not search.
  target_compile_options(nanobind-static PUBLIC -idirafter/usr/include)
elseif(APPLE)
  # Python's symbols come from the process. nanobind lists them in a response file, which Zig cannot read.
  get_target_property(options _native LINK_OPTIONS)
  list(FILTER options EXCLUDE REGEX "^-Wl,@")
  set_property(TARGET _native PROPERTY LINK_OPTIONS ${options} LINKER:-undefined,dynamic_lookup)
elseif(WIN32 AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  # Python 3.10's pyconfig.h defines this only for MSVC, and without it takes sizes to have 32 bits.
  target_compile_definitions(nanobind-static PUBLIC MS_WIN64=)
endif()

if(SKBUILD)
  install(TARGETS _native DESTINATION loadstone)
else()
  # The build folder holds an importable package, for the tests.
  set(package ${PROJECT_BINARY_DIR}/python/loadstone)
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(GLOB package_files CONFIGURE_DEPENDS LIST_DIRECTORIES false RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/loadstone loadstone/*)
  foreach(file ${package_files})
    configure_file(loadstone/${file} ${package}/${file} COPYONLY)
  endforeach()
endif()
