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

// One thread runs at a time.
struct SimulatedThread {
  int group;
  int number;
  const SimulatedConstants* constants;
};

extern "C" {
extern SimulatedThread simulated_thread;
void simulated_barrier(const char* file, int line);
}
