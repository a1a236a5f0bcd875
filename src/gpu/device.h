// src/gpu is the part of a GPU provider that does not depend on the API.
//
// kernels/ turns each node that `prepare` has checked into launches of the shaders in shaders/. A Workspace plans a
// partition for its inputs' shapes, gives every buffer its place, and copies inputs and outputs. What is left for an
// API is the Gpu below: memory, and recording and submitting the launches.
#pragma once

#include <algorithm>
#include <map>
#include <mutex>

#include "base/function_ref.h"
#include "base/thread_pool.h"
#include "gpu/launches.h"
#include "loadstone/device.h"

namespace loadstone::gpu {

// Bytes in one of a device's buffers.
struct Span {
  const void* buffer = nullptr;  // As in Storage.
  size_t offset = 0;
  size_t bytes = 0;

  static Span of(const Tensor& tensor) {
    return {tensor.storage().buffer, tensor.storage().offset, tensor.byte_size()};
  }
  Span part(size_t start, size_t size) const { return {buffer, offset + start, size}; }
};

struct Copy {
  Span source;  // It has the size.
  Span target;
  // If not null, the source is staging memory, at `staged`, and has yet to be filled from here.
  const std::byte* data = nullptr;
  std::byte* staged = nullptr;

  void stage(size_t first, size_t bytes) const {
    if (data != nullptr) std::copy_n(data + first, bytes, staged + first);
  }
};

// Memory of the host that the device can copy from and to.
struct Staging {
  std::shared_ptr<void> owner;
  Span span;
  std::byte* data = nullptr;
};

// A plan's launches, ready to run again and again on the same buffers. One thread at a time may use it. It may be
// destroyed while its work is pending.
class Recording {
 public:
  virtual ~Recording() = default;

  // Stages and does the uploads, then does the launches and the downloads, and returns the number of submissions. With
  // a stream it may only enqueue them, but leaves nothing unfinished if it throws. Without one, it follows the device's
  // unfinished work, and waits. `used_share` scales the cost of the launches that follow a cache's length.
  virtual int64_t run(std::span<const Copy> uploads, std::span<const Copy> downloads, double used_share,
                      const Threads& threads, Stream* stream) = 0;
};

// What a known case has shown of a device.
struct Verdict {
  std::string fault;  // Empty if nothing is wrong.
  Paths lost = 0;     // If there are any, the device is right without them.
};

struct Verdicts {
  std::mutex mutex;
  std::map<std::string, Verdict, std::less<>> by_case;
};

// Its buffers start at multiples of kBufferAlignment, and have room up to the next. If it has addresses, a Span's
// offset is one, and a launch takes its parameters by value.
class Gpu : public Device {
 public:
  // In bytes, and small enough for a shader to index with 32 bits.
  struct Limits {
    size_t largest_binding;
    size_t largest_allocation;
  };

  virtual Limits limits() const = 0;
  virtual Capabilities capabilities() const = 0;
  // Throws if the device is lost, or belongs to another process.
  virtual void require_usable() const = 0;
  virtual Staging allocate_staging(size_t bytes) const = 0;
  // `locate` gives each binding's place, which must stay valid for as long as the recording is run.
  virtual std::unique_ptr<Recording> record(std::span<const Launch> launches,
                                            FunctionRef<Span(const Memory&)> locate) const = 0;
  // Gives the system what it has kept for later allocations.
  virtual void release_idle_memory() const noexcept {}

  Verdicts& verdicts() const { return verdicts_; }

 private:
  mutable Verdicts verdicts_;
};

}  // namespace loadstone::gpu
