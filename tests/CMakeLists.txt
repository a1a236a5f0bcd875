set(LOADSTONE_GOOGLETEST_SOURCES "" CACHE PATH "GoogleTest's sources, for a target that has no built copy")
if(LOADSTONE_GOOGLETEST_SOURCES)
  set(BUILD_GMOCK OFF CACHE BOOL "")
  set(INSTALL_GTEST OFF CACHE BOOL "")
  set(CMAKE_POLICY_VERSION_MINIMUM 3.13)
  add_subdirectory(${LOADSTONE_GOOGLETEST_SOURCES} googletest EXCLUDE_FROM_ALL SYSTEM)
else()
  find_package(GTest CONFIG REQUIRED)
endif()

function(loadstone_test_program name library)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  # GoogleTest comes first, since the folder of our libraries' headers may hold another version of it.
  target_link_libraries(${name} PRIVATE GTest::gtest_main ${library})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

loadstone_test_program(kernel_tests loadstone_kernels kernels/*.cpp)
loadstone_test_program(engine_tests loadstone_session base/*.cpp runtime/*.cpp)

if(NOT CMAKE_CROSSCOMPILING AND TARGET loadstone)
  # The example is built here so that the linters see it. A test builds it against the installed package too.
  add_executable(classify EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/cpp/classify.cpp)
  target_link_libraries(classify PRIVATE Loadstone::loadstone)
endif()

if(NOT CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_library(made_up_loader MODULE vulkan/made_up_loader.cpp)
  target_link_libraries(made_up_loader PRIVATE loadstone_settings headers::VulkanHeaders ${CMAKE_DL_LIBS})
  set_target_properties(made_up_loader PROPERTIES
    OUTPUT_NAME vulkan SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/made-up-loader)
  loadstone_link_standalone(made_up_loader)
endif()
