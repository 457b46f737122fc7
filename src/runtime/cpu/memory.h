// Fresh memory that is cheap to touch.
#pragma once

#include <cstdint>
#include <memory>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace rotated_ops {

// Faulting in a large buffer 4 KiB at a time takes longer than our kernels take to fill it, so ask
// for huge pages, as NumPy does from the same size on. It is only advice, and may fail.
inline void prefer_huge_pages([[maybe_unused]] void* buffer, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  if (!buffer || bytes < int64_t(2 * kHugePage)) return;
  const uintptr_t begin = (uintptr_t(buffer) + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t end = (uintptr_t(buffer) + bytes) / kHugePage * kHugePage;
  madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

// An uninitialised array that starts on a cache line.
template <class T> class Scratch {
 public:
  explicit Scratch(int64_t count) : storage_(new char[count * sizeof(T) + kCacheLine]) {
    prefer_huge_pages(storage_.get(), count * sizeof(T));
  }
  T* data() const { return reinterpret_cast<T*>((uintptr_t(storage_.get()) + kCacheLine - 1) & ~(kCacheLine - 1)); }

 private:
  static constexpr uintptr_t kCacheLine = 64;
  std::unique_ptr<char[]> storage_;
};

}  // namespace rotated_ops
