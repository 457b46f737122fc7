// Options cross from Python by name, so no order has to be kept in step on its side.
#pragma once

#include <tuple>

namespace rotated_ops {

// Declares an enum that Python passes as a string.
#define RO_ENUM(Name, ...)         \
  enum class Name { __VA_ARGS__ }; \
  constexpr const char* value_names(Name) { return #__VA_ARGS__; }

// Inside a struct, lists the fields that Python passes as the entries of a dict.
#define RO_FIELDS(...)                                     \
  static constexpr const char* kFieldNames = #__VA_ARGS__; \
  auto fields() { return std::tie(__VA_ARGS__); }

// By torch's names, of which one is a keyword here.
enum class Dtype { float32, float64, float16, bfloat16, uint8, int32, int64, boolean };
constexpr const char* value_names(Dtype) { return "float32, float64, float16, bfloat16, uint8, int32, int64, bool"; }

}  // namespace rotated_ops
