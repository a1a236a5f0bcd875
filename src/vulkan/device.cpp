#include "vulkan/device.h"

#include "base/format.h"
#include "vulkan/recording.h"

namespace loadstone::vulkan {

VulkanDevice::VulkanDevice(std::shared_ptr<const Instance> instance, const PhysicalDevice& physical)
    : device_(std::move(instance), physical),
      device_memory_(device_, MemoryPool::Kind::Device),
      host_memory_(device_, MemoryPool::Kind::Host),
      pipelines_(device_),
      transfer_(device_),
      transfer_done_(make_fence(device_)) {}

std::shared_ptr<Range> VulkanDevice::take(MemoryPool::Kind kind, size_t bytes) const {
  struct Loan {
    std::shared_ptr<const VulkanDevice> device;
    MemoryPool* pool;
    Range range;

    ~Loan() {
      if (range.bytes > 0) pool->give_back(range);
    }
  };
  const auto loan = std::make_shared<Loan>();
  loan->device = shared_from_this();
  loan->pool = kind == MemoryPool::Kind::Device ? &device_memory_ : &host_memory_;
  loan->range = loan->pool->take(bytes);
  return {loan, &loan->range};
}

Tensor VulkanDevice::allocate(ElementType type, const Shape& shape) const {
  if (type == ElementType::String) fail_argument("{} cannot hold strings.", name());
  Tensor tensor(type, shape, {});
  const std::shared_ptr<Range> range = take(MemoryPool::Kind::Device, tensor.byte_size());
  tensor.storage() = {this, range.get(), 0, range};
  return tensor;
}

gpu::Staging VulkanDevice::allocate_staging(size_t bytes) const {
  const std::shared_ptr<Range> range = take(MemoryPool::Kind::Host, bytes);
  return {range, {range.get(), 0, range->bytes}, range->mapped};
}

std::unique_ptr<gpu::Recording> VulkanDevice::record(std::span<const gpu::Launch> launches,
                                                     FunctionRef<gpu::Span(const gpu::Memory&)> locate) const {
  return std::make_unique<Recording>(device_, pipelines_, launches, locate);
}

void VulkanDevice::in_pieces(const Tensor& tensor, FunctionRef<void(size_t, const Range&, const Range&)> move) const {
  // 8 MB take a millisecond on the bus, which hides the cost of a submission.
  constexpr size_t kPiece = size_t{8} << 20;
  const Range whole = range_of(gpu::Span::of(tensor));
  const std::shared_ptr<Range> staging = take(MemoryPool::Kind::Host, std::min(whole.bytes, kPiece));
  for (size_t first = 0; first < whole.bytes; first += kPiece) {
    const size_t bytes = std::min(kPiece, whole.bytes - first);
    move(first, staging->part(0, bytes), whole.part(first, bytes));
  }
}

void VulkanDevice::copy_now(const Range& source, const Range& target) const {
  device_.require_usable();
  const std::lock_guard lock(transfer_mutex_);
  transfer_.reset();
  transfer_.begin();
  transfer_.barrier();
  transfer_.copy(source, target, source.bytes);
  transfer_.barrier();
  device_.execute(std::array{transfer_.end()}, transfer_done_.get());
}

void VulkanDevice::upload(const Tensor& source, const Tensor& target) const {
  in_pieces(target, [&](size_t offset, const Range& staging, const Range& piece) {
    std::copy_n(source.data() + offset, piece.bytes, staging.mapped);
    copy_now(staging, piece);
  });
}

void VulkanDevice::download(const Tensor& source, Tensor& target) const {
  in_pieces(source, [&](size_t offset, const Range& staging, const Range& piece) {
    copy_now(piece, staging);
    std::copy_n(staging.mapped, piece.bytes, target.data() + offset);
  });
}

void VulkanDevice::copy(const Tensor& source, const Tensor& target) const {
  copy_now(range_of(gpu::Span::of(source)), range_of(gpu::Span::of(target)));
}

}  // namespace loadstone::vulkan
