#include "base/device.h"

#include "base/booleans.h"
#include "base/copy.h"
#include "base/format.h"

namespace loadstone {
namespace {

class PastEvent final : public Event {
 public:
  void wait() const override {}
};

// Never has work left, since it does each piece before it returns.
class ImmediateStream final : public Stream {
 public:
  explicit ImmediateStream(const Device& device) : device_(device) {}

  const Device& device() const override { return device_; }
  void copy(const Tensor& source, const Tensor& target) override { device_.copy(source, target); }
  std::unique_ptr<Event> record() override { return std::make_unique<PastEvent>(); }
  void wait_for(const Event& event) override { event.wait(); }

 private:
  const Device& device_;
};

[[noreturn]] void fail_without_addresses(const Device& device) {
  fail_argument("the {} memory of {} has no addresses. Copy through the host.", device.type(),
                in_quotes(device.name()));
}

}  // namespace

bool Event::is_done() const {
  wait();
  return true;
}

std::unique_ptr<Stream> Device::make_stream() const { return std::make_unique<ImmediateStream>(*this); }

std::unique_ptr<Stream> Device::borrow_stream(void* handle) const {
  if (handle != nullptr) fail_argument("{} cannot use another library's stream.", in_quotes(name()));
  return make_stream();
}

void* Device::address_of(const Tensor& /*tensor*/) const { fail_without_addresses(*this); }

Tensor Device::borrow(ElementType /*type*/, const Shape& /*shape*/, void* /*address*/) const {
  fail_without_addresses(*this);
}

bool share_start(const Tensor& a, const Tensor& b) {
  if (a.storage().device != b.storage().device) return false;
  if (a.storage().device == nullptr) return a.data() == b.data();
  return a.storage().buffer == b.storage().buffer && a.storage().offset == b.storage().offset;
}

void copy_across(const Tensor& source, Tensor& target, Stream* stream) {
  if (source.type() != target.type() || source.size() != target.size())
    fail_argument("a tensor of {} cannot be copied into one of {}.", source, target);
  if (source.size() == 0 || share_start(source, target)) return;
  const Device* from = source.storage().device;
  const Device* to = target.storage().device;
  if (from == nullptr && to == nullptr) return copy_tensor(source, target);
  if (from == to) return stream_on(to, stream) != nullptr ? stream->copy(source, target) : to->copy(source, target);

  if (stream_on(from, stream) != nullptr || stream_on(to, stream) != nullptr) stream->synchronize();
  if (to == nullptr) return from->download(source, target);
  to->upload(with_valid_booleans(on_device(source, nullptr)), target);
}

Tensor copy_to(const Tensor& tensor, const Device* device, Stream* stream) {
  Tensor copy =
      device != nullptr ? device->allocate(tensor.type(), tensor.shape()) : Tensor(tensor.type(), tensor.shape());
  copy_across(tensor, copy, stream);
  return copy;
}

}  // namespace loadstone
