// Checks each access of an interleaved kernel. The kernels are compiled for ThreadSanitizer, which calls
// a function before every access, and this file stands in for its library.
#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "state.h"

#ifdef __ELF__
extern __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];
#else
static char __ehdr_start[1], __bss_start[1], _end[1];  // nothing is checked there
#endif

namespace emulator {
namespace {

// What fresh memory holds; __init__.py fills new tensors with it. It is NaN in every floating-point type.
constexpr uint32_t kUnwritten = 0x7ff57ff5;

struct Access {
  uint64_t time;
  unsigned block;
  uint16_t thread;
  uint8_t bytes;  // a bit for each byte of the word, and none if there was no access
  bool atomic;    // or volatile
};

// The recent history of four bytes.
struct Word {
  Access write{}, read{}, read_by_another{};
  int64_t chain = 0;
  // In shared memory, the block's value while another block's is in its place.
  uint32_t value = kUnwritten;
};

class Histories {
 public:
  Word& of(uintptr_t address) {
    const uintptr_t number = address / 4 / kPageWords;
    auto& recent = recent_[number % kRecent];
    if (recent.number != number) recent = {number, &pages_[number]};
    return recent.page->words[address / 4 % kPageWords];
  }

 private:
  static constexpr int kPageWords = 64, kRecent = 256;
  struct Page {
    Word words[kPageWords];
  };
  std::unordered_map<uintptr_t, Page> pages_;
  struct {
    uintptr_t number;
    Page* page;
  } recent_[kRecent] = {};
};

// __shared__ variables are static, so all blocks use one address. Each word changes hands when it is touched.
struct Holder {
  Word* word;
  unsigned place, block;
};

std::unique_ptr<Histories> global_memory;
std::vector<std::unique_ptr<Histories>> shared_memory;
std::vector<Holder> holders;
std::vector<unsigned> block_at_place;

Word& take_shared_word(uintptr_t address, const Block& block) {
  Word& own = shared_memory[block.place]->of(address);
  Holder& holder = holders[(address - uintptr_t(__bss_start) + 3) / 4];
  const bool is_held = holder.word && block_at_place[holder.place] == holder.block;
  if (!is_held || holder.word != &own) {
    uint32_t& in_place = *reinterpret_cast<uint32_t*>(address);
    if (is_held) holder.word->value = in_place;
    in_place = own.value, holder = {&own, block.place, block.index};
  }
  return own;
}

bool is_by(const Access& access, const Thread& thread) {
  return access.block == thread.block->index && access.thread == thread.index;
}

bool races(const Access& earlier, const Access& later, const Thread& thread) {
  if (!(earlier.bytes & later.bytes) || (earlier.atomic && later.atomic) || is_by(earlier, thread)) return false;
  const Block& block = *thread.block;
  if (earlier.block != block.index) return true;
  const bool same_warp = earlier.thread / 32 == thread.index / 32;
  return earlier.time >= std::max(block.ordered_until, same_warp ? block.warps[thread.index / 32].ordered_until : 0);
}

bool lies_in(const void* pointer, const char* begin, size_t bytes) {
  return uintptr_t(pointer) - uintptr_t(begin) < bytes;
}

void check(const void* pointer, size_t bytes, bool writes, bool atomic, const void* instruction) {
  Thread& thread = *checked;
  if (lies_in(pointer, thread.stack, kStackBytes) || lies_in(pointer, arguments_frame, 16 << 10) ||
      lies_in(pointer, __ehdr_start, __bss_start - __ehdr_start))
    return;
  checked = nullptr;  // the linker may pick instrumented copies of the containers' functions
  const bool is_shared = lies_in(pointer, __bss_start, _end - __bss_start);
  const uintptr_t begin = uintptr_t(pointer), end = begin + bytes;
  // A copy of a struct may read its padding, so a read is wrong only if all of it is unwritten.
  bool unwritten = !writes;
  ++thread.chain;
  for (uintptr_t address = begin / 4 * 4; address < end; address += 4) {
    Word& word = is_shared ? take_shared_word(address, *thread.block) : global_memory->of(address);
    const unsigned first = std::max(begin, address) - address, last = std::min(end, address + 4) - address;
    const Access access{now, thread.block->index, uint16_t(thread.index), uint8_t((1 << last) - (1 << first)), atomic};
    if (races(word.write, access, thread) ||
        (writes && (races(word.read, access, thread) || races(word.read_by_another, access, thread))))
      fail(is_shared ? "a race in shared memory" : "a race in global memory", instruction);
    unwritten = unwritten && !word.write.bytes && *reinterpret_cast<const uint32_t*>(address) == kUnwritten;
    if (atomic) thread.chain = std::max(thread.chain, word.chain + 1);
    if (writes) {
      word.write = access, word.chain = atomic ? thread.chain : 0;
    } else {
      if (word.read.bytes && !is_by(word.read, thread)) word.read_by_another = word.read;
      word.read = access;
    }
  }
  if (unwritten)
    fail(is_shared ? "a read of unwritten shared memory" : "a read of unwritten global memory", instruction);
  checked = &thread;
}

}  // namespace

void forget_accesses() {
  if (global_memory) global_memory = nullptr, shared_memory.clear(), holders.clear(), block_at_place.clear();
}

void renew_shared_memory(const Block& block) {
  if (!global_memory) global_memory = std::make_unique<Histories>(), holders.resize((_end - __bss_start) / 4 + 2);
  if (block.place == shared_memory.size()) shared_memory.emplace_back(), block_at_place.emplace_back();
  shared_memory[block.place] = std::make_unique<Histories>(), block_at_place[block.place] = block.index;
}

void begin_update(const void* word, void* value, size_t bytes, bool broken) {
  if (checked) give_way(word), check(word, bytes, false, !broken, __builtin_return_address(0));
  memcpy(value, word, bytes);
}

void end_update(void* word, const void* value, size_t bytes, bool broken) {
  if (broken) give_way(word);
  if (checked) check(word, bytes, true, !broken, __builtin_return_address(0));
  memcpy(word, value, bytes);
}

}  // namespace emulator

#define CHECK(pointer, bytes, writes, is_volatile)                                     \
  {                                                                                    \
    if (!emulator::checked) return;                                                    \
    if (is_volatile) emulator::give_way(pointer);                                      \
    emulator::check(pointer, bytes, writes, is_volatile, __builtin_return_address(0)); \
  }
#define HOOKS(bytes)                                                      \
  void __tsan_read##bytes(void* p) CHECK(p, bytes, false, false);         \
  void __tsan_write##bytes(void* p) CHECK(p, bytes, true, false);         \
  void __tsan_volatile_read##bytes(void* p) CHECK(p, bytes, false, true); \
  void __tsan_volatile_write##bytes(void* p) CHECK(p, bytes, true, true)

extern "C" {
HOOKS(1);
HOOKS(2);
HOOKS(4);
HOOKS(8);
HOOKS(16);
void __tsan_read_range(void* p, size_t bytes) CHECK(p, bytes, false, false);
void __tsan_write_range(void* p, size_t bytes) CHECK(p, bytes, true, false);
void __tsan_vptr_update(void*, void*) {}
void __tsan_init() {}
}
