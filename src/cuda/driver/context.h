#pragma once

#include <memory>
#include <mutex>

#include "base/function_ref.h"
#include "cuda/driver/driver.h"
#include "loadstone/device.h"

namespace loadstone::cuda {

// A device's primary context, which PyTorch and the CUDA runtime use too, so pointers and streams pass between us. It
// is never released. Safe to call from several threads.
class Context {
 public:
  // Makes the context the thread's current one, and afterwards restores the caller's. Most of the driver's functions
  // need that. Throws in a forked child.
  class Scope {
   public:
    explicit Scope(const Context& context);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const Functions& cu_;
  };

  Context(const Driver& driver, int ordinal);

  const Driver& driver() const { return driver_; }
  const Functions& cu() const { return driver_.functions(); }
  ContextHandle handle() const { return handle_; }
  void check(Result result, std::string_view doing) const { driver_.check(result, doing); }

  // For destructors. It calls `destroy` within a Scope, unless the driver must not be called any more.
  void release(FunctionRef<void()> destroy) const noexcept;

  // Like all of ours, the stream is ordered with the default one, which is PyTorch's unless it is told otherwise.
  StreamHandle create_stream() const;
  // For as long as it is held, and not done, the event counts as unfinished work.
  std::unique_ptr<Event> record(StreamHandle stream) const;
  void wait_for(StreamHandle stream, const Event& event) const;
  void wait_for_unfinished(StreamHandle stream) const;

  // Calls `enqueue` within a Scope, with a stream that follows the unfinished work, and waits for that stream.
  void run_and_wait(FunctionRef<void(StreamHandle)> enqueue) const;
  // Within a Scope. Either address may be the host's.
  void copy(Address source, Address target, size_t bytes, StreamHandle stream) const;

 private:
  const Driver& driver_;
  ContextHandle handle_ = nullptr;
  mutable std::mutex mutex_;
  mutable std::vector<StreamHandle> idle_streams_;
  mutable std::vector<std::weak_ptr<EventObject>> unfinished_;
};

}  // namespace loadstone::cuda
