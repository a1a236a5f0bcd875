# Where scripts/dev.py installs the tools.

cmake_path(SET loadstone_environments NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../.cache/environments)
list(APPEND CMAKE_PREFIX_PATH ${loadstone_environments}/libraries ${loadstone_environments}/utfcpp)
list(APPEND CMAKE_INCLUDE_PATH ${loadstone_environments}/libdeflate ${loadstone_environments}/ducc
  ${loadstone_environments}/flatbuffers/include ${loadstone_environments}/wuffs
  ${loadstone_environments}/cuda-headers/targets/x86_64-linux/include)
list(APPEND CMAKE_PROGRAM_PATH ${loadstone_environments}/shaders/bin ${loadstone_environments}/shaders/Library/bin)
