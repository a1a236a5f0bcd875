// Memory that the host cannot address, such as a GPU's, and the order of work on it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "loadstone/export.h"
#include "loadstone/tensor.h"

namespace loadstone {

// A point in a stream's work.
class LOADSTONE_API Event {
 public:
  virtual ~Event() = default;

  // Returns once the work before that point is done.
  virtual void wait() const = 0;
  // Unless a device can tell at once, this waits.
  virtual bool is_done() const;
};

// A queue of work on one device, which runs in order and may lag behind the caller. It keeps the tensors of that work
// alive. Those of the built-in devices are safe to call from several threads.
class LOADSTONE_API Stream {
 public:
  virtual ~Stream() = default;

  virtual const Device& device() const = 0;
  // For tensors on the device, of one size in bytes.
  virtual void copy(const Tensor& source, const Tensor& target) = 0;
  virtual std::unique_ptr<Event> record() = 0;
  // Later work on this stream waits for the event, which may be of another stream.
  virtual void wait_for(const Event& event) = 0;

  // The same for all the work that Loadstone has left unfinished on the device's streams.
  virtual void wait_for_device() {}
  // The API's own, such as a cudaStream_t. Null if it has none.
  virtual void* handle() const { return nullptr; }

  virtual void synchronize() { record()->wait(); }
};

// Its tensors hold the same bytes as on the host, in buffers that only it can read. Safe to call from several threads.
class LOADSTONE_API Device {
 public:
  virtual ~Device() = default;

  // The product's, such as "NVIDIA GeForce RTX 3060".
  virtual std::string_view name() const = 0;
  // The kind of its memory, such as "cuda" or "vulkan".
  virtual std::string_view type() const = 0;
  // For CUDA, its ordinal.
  virtual int64_t number() const { return 0; }

  // For any element type but strings. The tensor keeps the device alive.
  virtual Tensor allocate(ElementType type, const Shape& shape) const = 0;
  // On the host, where the device copies fastest from and to. For CUDA, that is page-locked memory.
  virtual Tensor allocate_pinned(ElementType type, const Shape& shape) const { return Tensor(type, shape); }
  // Each is for tensors of one size in bytes, follows Loadstone's unfinished work, and returns when it is done.
  virtual void upload(const Tensor& source, const Tensor& target) const = 0;
  virtual void download(const Tensor& source, Tensor& target) const = 0;
  virtual void copy(const Tensor& source, const Tensor& target) const = 0;

  // It must not outlive the device. Unless a device has better, the stream does each piece of work at once.
  virtual std::unique_ptr<Stream> make_stream() const;
  // One of the caller's, which must outlive its use. Null is the default stream. Throws if it is another device's.
  virtual std::unique_ptr<Stream> borrow_stream(void* handle) const;
  // Waits for all work on the device, that of other libraries too.
  virtual void synchronize() const {}

  // Whether its memory has addresses that other libraries understand, as CUDA's has. Otherwise the next two throw.
  virtual bool has_addresses() const { return false; }
  // The host must not read it.
  virtual void* address_of(const Tensor& tensor) const;
  // Uses the caller's memory, which must outlive every use of the tensor. Throws unless it all lies on this device.
  virtual Tensor borrow(ElementType type, const Shape& shape, void* address) const;
};

// The device that a session would use for this provider and these options, as in SessionOptions. Null if there is none.
LOADSTONE_API std::shared_ptr<const Device> find_device(std::string_view provider,
                                                        const std::map<std::string, std::string>& options = {});

// CUDA's device of this ordinal, and never another in its place. Throws ErrorCode::ProviderFail with the reason.
LOADSTONE_API std::shared_ptr<const Device> open_cuda_device(int64_t number);

// Copies the elements between tensors of one type and size, wherever each lies. Within one device they do not pass
// through the host. With a stream, the copy comes after its work, and within its device is only enqueued.
LOADSTONE_API void copy_across(const Tensor& source, Tensor& target, Stream* stream = nullptr);

}  // namespace loadstone
