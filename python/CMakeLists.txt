find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED)

include(extension.cmake)
# From Python 3.12 on, one extension serves every version.
nanobind_add_module(_native STABLE_ABI NB_STATIC NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN loadstone)
loadstone_extension(_native)
if(TARGET nanobind-static-abi3)
  loadstone_python_headers(nanobind-static-abi3)
else()
  loadstone_python_headers(nanobind-static)
endif()
if(APPLE)
  # Python's symbols come from the process. nanobind lists them in a response file, which Zig cannot read.
  get_target_property(options _native LINK_OPTIONS)
  list(FILTER options EXCLUDE REGEX "^-Wl,@")
  set_property(TARGET _native PROPERTY LINK_OPTIONS ${options} LINKER:-undefined,dynamic_lookup)
endif()

if(SKBUILD)
  install(TARGETS _native DESTINATION loadstone)
else()
  # The build folder holds an importable package, for the tests.
  set(package ${PROJECT_BINARY_DIR}/python/loadstone)
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/loadstone
    loadstone/*.py loadstone/*.pyi loadstone/py.typed)
  foreach(file ${package_files})
    configure_file(loadstone/${file} ${package}/${file} COPYONLY)
  endforeach()
endif()
