# Finds what every backend needs, and defines add_backend().

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR MSVC)
  message(FATAL_ERROR "rotated-ops needs GCC or Clang, but the compiler is ${CMAKE_CXX_COMPILER_ID}. Set CXX.")
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 CONFIG REQUIRED HINTS "${pybind11_hint}")

cmake_path(SET SRC NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../src")

# bindings.cpp includes every op's header, so a new op is listed nowhere.
file(GLOB op_headers RELATIVE "${SRC}" CONFIGURE_DEPENDS "${SRC}/ops/*/op.h")
list(TRANSFORM op_headers REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" every_op ${op_headers})
file(CONFIGURE OUTPUT "${CMAKE_BINARY_DIR}/generated/every_op.h" CONTENT "${every_op}")

# One extension module that implements every op. Each backend is a module of its own, so the
# linker can never hand one instruction set's copy of an inline function to another.
function(add_backend name target)
  pybind11_add_module(${name} MODULE NO_EXTRAS "${SRC}/bindings.cpp" ${ARGN})
  target_include_directories(${name} PRIVATE "${SRC}" "${CMAKE_BINARY_DIR}/generated")
  target_compile_definitions(${name} PRIVATE RO_MODULE=${name} RO_TARGET="${target}")
  # Masks combine with & and |, which have no branch.
  set(warnings -Wall -Wno-parentheses -Wno-bitwise-instead-of-logical -Wno-psabi -Wno-unknown-pragmas)
  # Only mad() fuses, so results do not depend on where the compiler inlines.
  target_compile_options(${name} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno;${warnings}>")
endfunction()

set_source_files_properties("${SRC}/bindings.cpp" PROPERTIES
  COMPILE_OPTIONS -O1
  COMPILE_DEFINITIONS RO_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
