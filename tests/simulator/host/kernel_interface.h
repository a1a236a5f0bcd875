// What the kernels, compiled for the host, and the simulator know of each other.
#pragma once

struct SimulatedKernel {
  unsigned long long parameter_bytes;
  void (*run_thread)(const void* parameters, const void* buffers);
};

struct SimulatedConstants {
  static constexpr int kCount = 128;

  bool is_set[kCount];
  int values[kCount];
};

// What the threads of a warp do together.
enum class WarpInstruction {
  None,
  Shuffle,
  LoadMatrices,
  LoadTransposed,
  MmaHalves8,
  MmaHalves16,
  MmaBfloats16,
  MmaTf32,
  MmaBytes16,
  MmaBytes32
};

// One thread's operands. The sums are also the result.
struct WarpOperands {
  unsigned sums[4];
  unsigned left[4];
  unsigned right[2];
  const void* address;
};

// One thread runs at a time.
struct SimulatedThread {
  int group;
  int number;
  const SimulatedConstants* constants;
  bool notes_reads;
};

extern "C" {
extern SimulatedThread simulated_thread;
void simulated_barrier(const char* file, int line);
void simulated_warp_instruction(WarpInstruction instruction, WarpOperands* operands);
// Of a buffer, if the thread notes its reads.
void simulated_read(const void* address);
}
