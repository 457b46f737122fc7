# The CUDA sources compiled as C++, to run on the host. The tests build it; it is never shipped.
cmake_minimum_required(VERSION 3.24...4.0)
project(rotated_ops_emulator LANGUAGES CXX)
include(../../cmake/backend.cmake)

file(GLOB cuda_sources CONFIGURE_DEPENDS "${SRC}/cuda/*.cu")
set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
add_backend(_cuda_emulated "the host" fibers.cpp ${cuda_sources})
target_include_directories(_cuda_emulated PRIVATE .)
# A misaligned access is an error on a GPU, and shared memory is read through casts.
target_compile_options(_cuda_emulated PRIVATE
  -O1 -fno-strict-aliasing -fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error)
