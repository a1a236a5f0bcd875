#include "cuda/driver/context.h"

namespace loadstone::cuda {
namespace {

constexpr std::string_view kRunning = "running on the GPU";

class CudaEvent final : public Event {
 public:
  CudaEvent(const Context& context, std::shared_ptr<EventObject> handle)
      : context_(context), handle_(std::move(handle)) {}

  EventHandle handle() const { return handle_.get(); }

  void wait() const override {
    const Context::Scope scope(context_);
    context_.check(context_.cu().cuEventSynchronize(handle()), kRunning);
  }

  bool is_done() const override {
    const Context::Scope scope(context_);
    const Result result = context_.cu().cuEventQuery(handle());
    if (result != Result::NotReady) context_.check(result, kRunning);
    return result == Result::Success;
  }

 private:
  const Context& context_;
  std::shared_ptr<EventObject> handle_;
};

}  // namespace

Context::Scope::Scope(const Context& context) : cu_(context.cu()) {
  context.driver_.origin().require_this_process();
  context.check(cu_.cuCtxPushCurrent_v2(context.handle_), "entering the GPU's context");
}

Context::Scope::~Scope() {
  ContextHandle ours = nullptr;
  cu_.cuCtxPopCurrent_v2(&ours);
}

Context::Context(const Driver& driver, int ordinal) : driver_(driver) {
  check(cu().cuDevicePrimaryCtxRetain(&handle_, driver.device_handle(ordinal)),
        "opening " + driver.devices()[ordinal].name);
}

void Context::release(FunctionRef<void()> destroy) const noexcept {
  if (!driver_.origin().may_destroy() || cu().cuCtxPushCurrent_v2(handle_) != Result::Success) return;
  destroy();
  ContextHandle ours = nullptr;
  cu().cuCtxPopCurrent_v2(&ours);
}

StreamHandle Context::create_stream() const {
  const Scope scope(*this);
  StreamHandle stream = nullptr;
  check(cu().cuStreamCreate(&stream, 0), "creating a stream");
  return stream;
}

std::unique_ptr<Event> Context::record(StreamHandle stream) const {
  const Scope scope(*this);
  EventHandle made = nullptr;
  check(cu().cuEventCreate(&made, kEventWithoutTiming), "creating an event");
  std::shared_ptr<EventObject> event(made, [this](EventHandle own) { release([&] { cu().cuEventDestroy_v2(own); }); });
  check(cu().cuEventRecord(made, stream), "recording an event");
  const std::lock_guard lock(mutex_);
  std::erase_if(unfinished_, [](const std::weak_ptr<EventObject>& other) { return other.expired(); });
  unfinished_.push_back(event);
  return std::make_unique<CudaEvent>(*this, std::move(event));
}

void Context::wait_for(StreamHandle stream, const Event& event) const {
  const auto* ours = dynamic_cast<const CudaEvent*>(&event);
  if (ours == nullptr) return event.wait();
  const Scope scope(*this);
  check(cu().cuStreamWaitEvent(stream, ours->handle(), 0), "ordering two streams");
}

void Context::wait_for_unfinished(StreamHandle stream) const {
  const Scope scope(*this);
  const std::lock_guard lock(mutex_);
  for (std::weak_ptr<EventObject>& entry : unfinished_) {
    const std::shared_ptr<EventObject> event = entry.lock();
    if (!event || cu().cuEventQuery(event.get()) == Result::Success) {
      entry.reset();
    } else {
      check(cu().cuStreamWaitEvent(stream, event.get(), 0), "ordering two streams");
    }
  }
}

// Each caller has a stream of its own, so that the runs of several threads overlap.
void Context::run_and_wait(FunctionRef<void(StreamHandle)> enqueue) const {
  const Scope scope(*this);
  StreamHandle stream = nullptr;
  if (const std::lock_guard lock(mutex_); !idle_streams_.empty()) {
    stream = idle_streams_.back();
    idle_streams_.pop_back();
  }
  if (stream == nullptr) stream = create_stream();
  const auto finish = [&] {
    const Result result = cu().cuStreamSynchronize(stream);
    const std::lock_guard lock(mutex_);
    idle_streams_.push_back(stream);
    return result;
  };
  try {
    wait_for_unfinished(stream);
    enqueue(stream);
  } catch (...) {
    finish();
    throw;
  }
  check(finish(), kRunning);
}

void Context::copy(Address source, Address target, size_t bytes, StreamHandle stream) const {
  if (bytes > 0) check(cu().cuMemcpyAsync(target, source, bytes, stream), "copying a tensor");
}

}  // namespace loadstone::cuda
