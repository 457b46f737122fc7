// Decides which thread runs. Plainly, blocks run in turn and threads switch only where they meet.
// Interleaved, many blocks are resident, and their warps run in random order at uneven paces.
#define _XOPEN_SOURCE 700  // macOS hides ucontext without it
#define _DARWIN_C_SOURCE
#undef _FORTIFY_SOURCE  // it forbids longjmp between stacks

#include <dlfcn.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>
#include <numeric>
#include <random>
#include <set>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "state.h"

// Not zero, so that they lie outside .bss, which is taken for shared memory.
Dimension threadIdx{1}, blockIdx{1}, blockDim{1}, gridDim{1};

namespace emulator {

Counts counts;
Thread* checked;
const char* arguments_frame;
uint64_t now;

namespace {

struct Schedule {
  bool interleaved, even, large;
  int resident_threads;
  std::mt19937 random;
} schedule;

std::string planted, fault_found;
std::set<const char*> plantable;

std::deque<Thread> pool;
Thread* current;
jmp_buf scheduler;
void (*kernel)(void*);
void* arguments;
const void* last_contended;

// swapcontext makes a system call, so it only ever starts a fiber.
__attribute__((noinline)) void yield() {
  if (!_setjmp(current->resume)) _longjmp(scheduler, 1);
}

void run_kernels() {
  if (_setjmp(current->start)) kernel(arguments), current->finished = true;
  _longjmp(scheduler, 1);
}

__attribute__((noinline)) void add_thread() {
  current = &pool.emplace_back();
  ucontext_t context;
  getcontext(&context);
  // Stacks that all start at one offset in their pages would compete for a few lines of the cache.
  context.uc_stack.ss_size = kStackBytes - pool.size() % 61 * 64;
  context.uc_stack.ss_sp = current->stack = new char[kStackBytes];
  context.uc_link = nullptr;
  makecontext(&context, run_kernels, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noinline)) void run(Thread& thread) {
  current = &thread, checked = schedule.interleaved ? current : nullptr;
  threadIdx.x = thread.index, blockIdx.x = thread.block->index;
  if (!_setjmp(scheduler)) _longjmp(std::exchange(thread.started, true) ? thread.resume : thread.start, 1);
  checked = nullptr;
}

void start_block(Block& block, unsigned index) {
  const int threads = blockDim.x;
  block.index = index, block.running = threads, block.arrived = 0, block.longest_chain = 0;
  block.warps.assign((threads + 31) / 32, Warp{});
  for (int i = 0; i < threads; ++i) {
    Thread& thread = pool[block.place * threads + i];
    thread.block = &block, thread.index = i, thread.started = thread.finished = false;
    thread.awaited = nullptr, thread.chain = 0;
    Warp& warp = block.warps[i / 32];
    warp.lanes[warp.size++] = &thread;
  }
  for (Warp& warp : block.warps)
    warp.slowness = schedule.interleaved && !schedule.even ? 1 << schedule.random() % 5 : 1;
  if (schedule.interleaved) renew_shared_memory(block);
}

// Runs each lane that can go on until it next gives way. Returns whether there was one.
bool step(Warp& warp, int64_t& longest_chain) {
  const unsigned draw = schedule.interleaved ? schedule.random() : 31, order = draw % 32;
  const bool rests = draw / 32 % warp.slowness;
  bool can_run = false;
  last_contended = nullptr;
  for (unsigned i = 0; i < 32; ++i) {
    Thread* thread = warp.lanes[i ^ order];
    if (!thread || thread->finished || (thread->awaited && *thread->awaited == thread->round)) continue;
    if (rests) return true;
    can_run = true, thread->awaited = nullptr;
    run(*thread);
    if (!fault_found.empty()) throw std::runtime_error(std::exchange(fault_found, ""));
    if (thread->finished) --thread->block->running, longest_chain = std::max(longest_chain, thread->chain);
  }
  return can_run;
}

// Blocks start roughly in order on a GPU, but nothing promises it.
std::vector<unsigned> order_blocks(int64_t blocks) {
  std::vector<unsigned> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  if (!schedule.interleaved) std::reverse(order.begin(), order.end());
  if (schedule.interleaved && !schedule.even && schedule.random() % 2)
    std::shuffle(order.begin(), order.end(), schedule.random);
  return order;
}

void meet(Barrier& barrier, int size, bool orders_memory) {
  Thread& thread = *current;
  thread.awaited = &barrier.round, thread.round = barrier.round;
  barrier.longest_chain = std::max(barrier.longest_chain, thread.chain);
  if (++barrier.arrived == size) {
    barrier.arrived = 0, barrier.released_chain = barrier.longest_chain + 1, ++barrier.round;
    if (orders_memory) barrier.ordered_until = ++now;
  }
  // The last to arrive yields too, which lets other warps run in between.
  yield();
  thread.chain = barrier.released_chain;
}

}  // namespace

void run_grid(int64_t blocks, int threads, void (*function)(void*), void* function_arguments) {
  if (threads < 1 || threads > 1024) throw std::invalid_argument("emulated kernel: bad block size");
  if (blocks == 0) return;
  static std::mutex one_at_a_time;
  const std::lock_guard<std::mutex> lock(one_at_a_time);
  kernel = function, arguments = function_arguments;
  arguments_frame = static_cast<const char*>(__builtin_frame_address(0));
  blockDim.x = threads, gridDim.x = unsigned(blocks);
  count_launch();
  forget_accesses();

  std::vector<Block> resident(std::clamp<int64_t>(schedule.resident_threads / threads, 1, blocks));
  while (pool.size() < resident.size() * threads) add_thread();
  const std::vector<unsigned> order = order_blocks(blocks);
  auto next = order.begin();
  std::vector<std::pair<Block*, int>> warps;
  for (Block& block : resident) {
    block.place = unsigned(&block - resident.data());
    start_block(block, *next++);
    for (int warp = int(block.warps.size()) - 1; warp >= 0; --warp) warps.emplace_back(&block, warp);
  }

  int64_t longest_chain = 0;
  while (!warps.empty()) {
    if (schedule.interleaved) std::shuffle(warps.begin(), warps.end(), schedule.random);
    bool progressed = false;
    for (auto [block, warp] : warps) {
      progressed |= step(block->warps[warp], longest_chain);
      if (block->running == 0 && next != order.end()) start_block(*block, *next++);
    }
    if (!progressed) throw std::runtime_error("emulated kernel: threads wait at a barrier that others never reach");
    const auto has_ended = [](auto warp) { return warp.first->running == 0; };
    warps.erase(std::remove_if(warps.begin(), warps.end(), has_ended), warps.end());
  }
  counts.longest_chain += longest_chain;
}

void count_launch() { ++counts.launches; }

int meet_block(bool flag) {
  Block& block = *current->block;
  int& votes = block.votes[block.round % 2];
  if (block.arrived == 0) votes = 0, ++counts.barriers;
  votes += flag;
  meet(block, blockDim.x, true);
  return votes;
}

const uint64_t* meet_warp(uint64_t value, bool orders_memory) {
  Warp& warp = current->block->warps[current->index / 32];
  uint64_t* values = warp.values[warp.round % 2];
  values[current->index % 32] = value;
  meet(warp, 32, orders_memory);
  return values;
}

void give_way(const void* word) {
  yield();
  // The lanes of a warp that name one word make one access between them.
  counts.contended_accesses += std::exchange(last_contended, word) != word;
}

void fail(const char* fault, const void* instruction) {
  checked = nullptr;
  {
    Dl_info module;
    dladdr(instruction, &module);
    std::ostringstream message;
    message << "emulated kernel: " << fault << ", in thread " << threadIdx.x << " of block " << blockIdx.x
            << ". For the line, run: addr2line -ipe " << module.dli_fname << " " << std::hex
            << uintptr_t(instruction) - uintptr_t(module.dli_fbase);
    fault_found = message.str();
  }
  _longjmp(scheduler, 1);
}

bool is_planted(const char* name) {
  if (!strcmp(name, "large")) return schedule.large;
  Thread* const thread = std::exchange(checked, nullptr);  // the linker may pick an instrumented std::set
  if (thread) plantable.insert(name);
  const bool is_asked_for = thread && planted == name;
  checked = thread;
  return is_asked_for;
}

}  // namespace emulator

#pragma GCC visibility push(default)
extern "C" {

bool emulator_can_interleave() { return CHECKS_ACCESSES; }

// With no resident threads, it goes back to the plain schedule.
void emulator_schedule(int resident_threads, unsigned seed, bool even, bool large, const char* fault) {
  using namespace emulator;
  schedule = {resident_threads > 0, even, large, resident_threads, std::mt19937(seed)};
  planted = fault, counts = {};
  plantable.clear();
}

const emulator::Counts* emulator_counts() { return &emulator::counts; }

// One name a line.
const char* emulator_plantable() {
  static std::string lines;
  lines.clear();
  for (const char* name : emulator::plantable) (lines += name) += '\n';
  return lines.c_str();
}
}
#pragma GCC visibility pop
