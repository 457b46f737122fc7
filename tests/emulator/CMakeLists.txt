# The CUDA sources compiled as C++, to run on the host. The tests build it; it is never shipped.
cmake_minimum_required(VERSION 3.24...4.0)
project(rotated_ops_emulator LANGUAGES CXX)
include(../../cmake/backend.cmake)

file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS "${SRC}/*.cu")
# __init__.py writes copies of the PLANTED sources, with faults that a test can switch on.
set(copies "${CMAKE_BINARY_DIR}/planted")
string(REPLACE "," "|" planted_pattern "${PLANTED}")
list(TRANSFORM cuda_sources REPLACE "^.*/src/(${planted_pattern})$" "${copies}/\\1")
set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
add_backend(_cuda_emulated "the host" scheduler.cpp memory.cpp ${cuda_sources})
target_include_directories(_cuda_emulated PRIVATE .)
target_include_directories(_cuda_emulated BEFORE PRIVATE "${copies}")
target_compile_definitions(_cuda_emulated PRIVATE PLANTED="${PLANTED}")
target_link_libraries(_cuda_emulated PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(scheduler.cpp memory.cpp PROPERTIES COMPILE_OPTIONS -O2)

# A misaligned access is an error on a GPU, and shared memory is read through casts.
set(kernel_options -O1 -g1 -fno-strict-aliasing -fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU"
   AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 11)
  # Calls memory.cpp before each access. A load that was moved out of a loop might be one that the source never makes.
  list(APPEND kernel_options -fsanitize=thread --param=tsan-distinguish-volatile=1
    --param=tsan-instrument-func-entry-exit=0 -fno-tree-loop-im -fno-threadsafe-statics)
  target_compile_definitions(_cuda_emulated PRIVATE CHECKS_ACCESSES=true)
else()
  target_compile_definitions(_cuda_emulated PRIVATE CHECKS_ACCESSES=false)
endif()
set_source_files_properties(${cuda_sources} PROPERTIES COMPILE_OPTIONS "${kernel_options}")
