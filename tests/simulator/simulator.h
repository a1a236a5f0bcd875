// A stand-in for NVIDIA's driver, which runs the kernels' own source on the host. docs/development.md has its settings.
//
// It is as hard on its caller as NVIDIA's manual allows. A stream does nothing until something waits for it, the host
// cannot read a device's addresses, and new memory is full of NaN. One call runs at a time.
#pragma once

// This has the header declare each version of a function under its symbol's name.
#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#pragma GCC visibility push(default)
#include <cuda.h>
extern "C" {
// As LOADSTONE_SIMULATED_FAULT, from now on. The devices recover from what the last fault did to them.
void simulator_set_fault(const char* fault);
// The calls of a function, or the launches of a kernel.
long long simulator_count(const char* name);
}
#pragma GCC visibility pop

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace simulator {

struct Queue;

// The first `count` pieces of a queue's work.
struct Point {
  std::shared_ptr<Queue> queue;
  uint64_t count = 0;

  bool is_done() const;
  // Does that work, and all that it waits for.
  void finish() const;
};

struct Queue {
  struct Work {
    std::function<void()> run;
    std::vector<Point> after;
  };

  CUcontext context;
  bool is_blocking;  // It is ordered with the default stream.
  bool is_capturing = false;
  std::deque<Work> pending;
  uint64_t done = 0;
};

}  // namespace simulator

// Each device has only its primary context.
struct CUctx_st {
  int ordinal;
  int capability;
  size_t total_bytes;
  size_t used_bytes = 0;
  bool is_retained = false;
  CUresult sticky_error = CUDA_SUCCESS;
  std::vector<std::shared_ptr<simulator::Queue>> queues;  // The default stream's comes first.
};

namespace simulator {

// Throws the error, which becomes the call's result.
inline void require(bool condition, CUresult error = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw error;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

// The live objects of one kind, so that a stale handle is an error.
template <class Object>
class Handles {
 public:
  Object* add(Object object) {
    auto made = std::make_unique<Object>(std::move(object));
    return objects_.emplace(made.get(), std::move(made)).first->first;
  }
  Object& at(Object* handle, CUresult error = CUDA_ERROR_INVALID_HANDLE) const {
    require(objects_.contains(handle), error);
    return *handle;
  }
  void remove(Object* handle, CUresult error = CUDA_ERROR_INVALID_HANDLE) { objects_.erase(&at(handle, error)); }

 private:
  std::map<Object*, std::unique_ptr<Object>> objects_;
};

// State that lasts until the process ends, since clients call a driver from their own destructors.
template <class State>
State& lasting() {
  static auto* const state = new State;
  return *state;
}

enum class Needs { Nothing, Start, Context };

// The frame of each of the driver's functions: the lock, the count, the fault, and the checks of the state.
CUresult enter(const char* name, Needs needs, const std::function<void()>& body);

// Empty unless the fault is `kind subject`.
std::string subject_of_fault(const std::string& kind);
void count(const std::string& name);
std::string setting(const char* name, const char* fallback);

CUctx_st& current_context();

// Null is the current context's default stream.
std::shared_ptr<Queue> queue_of(CUstream stream);
Point enqueue(const std::shared_ptr<Queue>& queue, std::function<void()> work, std::vector<Point> after = {});
void finish_all(CUctx_st& context);

// The host's memory behind an address that a kernel of this context was given. Null if it may not use it.
std::byte* memory_for_kernel(CUdeviceptr address, const CUctx_st& context);

}  // namespace simulator
