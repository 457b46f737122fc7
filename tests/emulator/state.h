// What the scheduler and the memory checks share. Kernels never see it.
#pragma once

#include <setjmp.h>

#include <memory>
#include <vector>

#include "emulator.h"

namespace emulator {

// __init__.py has the same fields, and says what they mean.
struct Counts {
  int64_t launches, barriers, contended_accesses, longest_chain;
};
extern Counts counts;

struct Barrier {
  int64_t longest_chain, released_chain;
  int arrived;
  unsigned round;
  // What its threads did before this time comes before all that they do now.
  uint64_t ordered_until;
};

struct Block;

struct Thread {
  jmp_buf start, resume;
  char* stack;
  Block* block;
  unsigned index;
  bool started, finished;
  // It cannot go on while *awaited == round.
  const unsigned* awaited;
  unsigned round;
  // The length of the longest chain of steps that ends in its latest.
  int64_t chain;
};
constexpr size_t kStackBytes = 128 << 10;

struct Warp : Barrier {
  // Lanes write one half while stragglers still read the other.
  uint64_t values[2][32];
  Thread* lanes[32];
  int size;
  // It runs in one of about this many rounds.
  unsigned slowness;
};

// The place of a resident block. When one ends, the next takes it over.
struct Block : Barrier {
  unsigned index, place;
  int running, votes[2];
  std::vector<Warp> warps;
};

// The thread that runs, if its accesses are checked.
extern Thread* checked;
// The part of the host's stack that holds the kernel's arguments.
extern const char* arguments_frame;
// It ticks at each barrier.
extern uint64_t now;

// Lets other threads run before a volatile or atomic access.
void give_way(const void* word);
[[noreturn]] void fail(const char* fault, const void* instruction);

// Forgets all accesses, or gives a block fresh shared memory.
void forget_accesses();
void renew_shared_memory(const Block& block);

}  // namespace emulator
