// A GPU's threads as fibers.
#include "simulator/blocks.h"

#include <xmmintrin.h>

#include <algorithm>
#include <utility>

#include "simulator/simulator.h"
#include "simulator/traffic.h"
#include "simulator/warps.h"

SimulatedThread simulated_thread;

// Saves the registers that System V's callers keep, and goes on where `next` left off. swapcontext would cost a system
// call.
extern "C" __attribute__((sysv_abi)) void simulated_switch(void** saved, void* next);
asm(R"(
  .text
  .globl simulated_switch
simulated_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
)");

namespace simulator {
namespace {

struct Fiber {
  // The odd size keeps the stacks' tops out of one set of the cache.
  struct alignas(64) Stack {
    void* words[8192 + 136];
  };

  void* position = nullptr;
  int thread = 0;
  // What it waits at. With neither, it has ended.
  int barrier_line = 0;
  WarpInstruction instruction = WarpInstruction::None;
  WarpOperands* operands = nullptr;
  std::unique_ptr<Stack> stack = std::make_unique<Stack>();
};

struct Scheduler {
  std::vector<Fiber> fibers;
  void* position = nullptr;
  Fiber* running = nullptr;
  const SimulatedKernel* kernel = nullptr;
  const void* parameters = nullptr;
  const void* buffers = nullptr;
  std::string fault;
  std::string skipped_file;
  int skipped_line = 0;
  unsigned turn = 0;
};

__attribute__((sysv_abi)) void run_fiber() {
  auto& scheduler = lasting<Scheduler>();
  for (;;) {
    scheduler.kernel->run_thread(scheduler.parameters, scheduler.buffers);
    simulated_switch(&scheduler.running->position, scheduler.position);
  }
}

// Returns whether it waits.
bool resume(Scheduler& scheduler, Fiber& fiber) {
  if (fiber.position == nullptr) {
    // Six registers, where to go, and the place of a return address.
    void** top = std::end(fiber.stack->words) - 8;
    top[6] = reinterpret_cast<void*>(run_fiber);
    fiber.position = static_cast<void*>(top);
  }
  scheduler.running = &fiber;
  fiber.barrier_line = 0;
  fiber.instruction = WarpInstruction::None;
  simulated_thread.number = fiber.thread;
  simulated_switch(&scheduler.position, fiber.position);
  return fiber.barrier_line != 0 || fiber.instruction != WarpInstruction::None;
}

// Runs a warp, whose fibers start at `first`, until its threads have ended or come to a barrier. Returns false if they
// part ways.
bool finish_phase(Scheduler& scheduler, unsigned first, bool backwards) {
  const auto fibers = scheduler.fibers.begin() + first;
  while (fibers->instruction != WarpInstruction::None) {
    Warp warp{};
    for (unsigned i = 0; i < kWarpSize; ++i) {
      if (fibers[i].instruction != fibers->instruction) return false;
      warp[static_cast<unsigned>(fibers[i].thread) % kWarpSize] = fibers[i].operands;
    }
    if (!execute(fibers->instruction, warp)) return false;
    for (unsigned i = 0; i < kWarpSize; ++i) resume(scheduler, fibers[backwards ? kWarpSize - 1 - i : i]);
  }
  return std::all_of(fibers, fibers + kWarpSize, [&](const Fiber& fiber) {
    return fiber.instruction == WarpInstruction::None && fiber.barrier_line == scheduler.fibers[first].barrier_line;
  });
}

// A thread that ends without a wait leaves its fiber to the next.
bool run_block(Scheduler& scheduler, unsigned threads) {
  unsigned waiting = 0;
  const bool starts_backwards = ++scheduler.turn % 2 == 0;
  for (unsigned i = 0; i < threads; ++i) {
    Fiber& fiber = scheduler.fibers[waiting];
    fiber.thread = static_cast<int>(starts_backwards ? threads - 1 - i : i);
    waiting += resume(scheduler, fiber) ? 1 : 0;
    if ((i + 1) % kWarpSize != 0 || waiting == 0) continue;
    if (waiting != i + 1 || !finish_phase(scheduler, i + 1 - kWarpSize, false)) return false;
  }
  while (waiting > 0) {
    for (unsigned first = 0; first < threads; first += kWarpSize) {
      if (scheduler.fibers[first].barrier_line != scheduler.fibers[0].barrier_line) return false;
    }
    if (scheduler.fibers[0].barrier_line == 0) break;
    // Every third phase, so that the order also changes between the rounds of a loop with two barriers.
    const bool backwards = ++scheduler.turn % 3 == 0;
    for (unsigned i = 0; i < threads; ++i) {
      const unsigned own = backwards ? threads - 1 - i : i;
      resume(scheduler, scheduler.fibers[own]);
      if ((i + 1) % kWarpSize == 0 && !finish_phase(scheduler, own / kWarpSize * kWarpSize, backwards)) return false;
    }
  }
  return true;
}

}  // namespace

bool run_blocks(const SimulatedKernel& kernel, const SimulatedConstants& constants, const void* parameters,
                const void* buffers, unsigned blocks, unsigned threads) {
  auto& scheduler = lasting<Scheduler>();
  if (scheduler.fibers.size() < threads) scheduler.fibers.resize(threads);
  scheduler.kernel = &kernel;
  scheduler.parameters = parameters;
  scheduler.buffers = buffers;
  const std::string site = subject_of_fault("skip");
  // So whether a missing barrier shows does not depend on the launches before it was taken out.
  if (std::exchange(scheduler.fault, site) != site) scheduler.turn = 0;
  const size_t colon = site.find(':');
  scheduler.skipped_file = site.substr(0, colon);
  scheduler.skipped_line = colon != site.npos ? std::stoi(site.substr(colon + 1)) : 0;
  simulated_thread.constants = &constants;
  simulated_thread.notes_reads = !setting("LOADSTONE_SIMULATED_TRAFFIC", "").empty();

  // The caller may be flushing denormals, and a GPU does not.
  const unsigned callers_mode = _mm_getcsr();
  _mm_setcsr(_MM_MASK_MASK);
  const bool backwards = ++scheduler.turn % 2 == 0;
  bool is_sound = true;
  for (unsigned i = 0; i < blocks && is_sound; ++i) {
    simulated_thread.group = static_cast<int>(backwards ? blocks - 1 - i : i);
    is_sound = run_block(scheduler, threads);
    end_reads_of_block();
  }
  _mm_setcsr(callers_mode);
  if (!is_sound) scheduler.fibers.clear();
  return is_sound;
}

}  // namespace simulator

void simulated_barrier(const char* file, int line) {
  auto& scheduler = simulator::lasting<simulator::Scheduler>();
  if (line == scheduler.skipped_line && file == scheduler.skipped_file) return;
  scheduler.running->barrier_line = line;
  simulated_switch(&scheduler.running->position, scheduler.position);
}

void simulated_warp_instruction(WarpInstruction instruction, WarpOperands* operands) {
  auto& scheduler = simulator::lasting<simulator::Scheduler>();
  scheduler.running->instruction = instruction;
  scheduler.running->operands = operands;
  simulated_switch(&scheduler.running->position, scheduler.position);
}
