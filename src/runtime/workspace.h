// Cuts arrays out of one buffer.
#pragma once

#include <cstdint>

namespace rotated_ops {

class Workspace {
 public:
  // With no buffer it only measures.
  explicit Workspace(void* buffer = nullptr) : start_(aligned(uintptr_t(buffer))), end_(start_) {}

  template <class T> T* take(int64_t count) {
    T* array = reinterpret_cast<T*>(end_);
    end_ = aligned(end_ + count * sizeof(T));
    return array;
  }

  void* start() const { return reinterpret_cast<void*>(start_); }

  // The size of a buffer, however aligned, that holds what has been taken.
  int64_t bytes() const { return int64_t(end_ - start_ + kAlignment); }

 private:
  static constexpr uintptr_t kAlignment = 256;
  static uintptr_t aligned(uintptr_t address) { return (address + kAlignment - 1) / kAlignment * kAlignment; }

  uintptr_t start_, end_;
};

}  // namespace rotated_ops
