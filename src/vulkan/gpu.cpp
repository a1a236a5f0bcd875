#include "vulkan/gpu.h"

#include "base/format.h"
#include "vulkan/provider.h"
#include "vulkan/words.h"

namespace loadstone::vulkan {
namespace {

std::vector<GpuInfo> infos_of(const std::vector<PhysicalDevice>& devices) {
  std::vector<GpuInfo> infos;
  infos.reserve(devices.size());
  for (const PhysicalDevice& device : devices) infos.push_back(device.info);
  return infos;
}

// What is open in this process. It holds nothing open itself, and is never destroyed.
struct OpenDevices {
  std::mutex mutex;
  std::weak_ptr<const Instance> instance;
  std::map<VkPhysicalDevice, std::weak_ptr<const Gpu>> gpus;

  static OpenDevices& of_process() {
    static auto* const devices = new OpenDevices;
    return *devices;
  }

  std::shared_ptr<const Instance> share_instance() {
    std::shared_ptr<const Instance> shared = instance.lock();
    if (shared && shared->origin().is_this_process()) return shared;
    gpus.clear();
    instance = shared = std::make_shared<const Instance>();
    return shared;
  }
};

}  // namespace

GpuSurvey survey() {
  GpuSurvey found;
  try {
    OpenDevices& open = OpenDevices::of_process();
    const std::lock_guard lock(open.mutex);
    found.devices = infos_of(open.share_instance()->devices());
    choose_device(found.devices, {}, driver_advice());
  } catch (const Error& error) {
    found.absence = error.what();
  }
  return found;
}

bool has_device(const DeviceRequest& request) {
  try {
    choose_device(survey().devices, request, "");
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::shared_ptr<const Gpu> Gpu::open(const DeviceRequest& request) {
  OpenDevices& open = OpenDevices::of_process();
  const std::lock_guard lock(open.mutex);
  const std::shared_ptr<const Instance> instance = open.share_instance();
  const std::vector<PhysicalDevice> devices = instance->devices();
  const PhysicalDevice& chosen = devices[choose_device(infos_of(devices), request, driver_advice())];
  std::shared_ptr<const Gpu> gpu = open.gpus[chosen.handle].lock();
  if (!gpu || !gpu->device().is_usable())
    open.gpus[chosen.handle] = gpu = std::make_shared<const Gpu>(instance, chosen);
  return gpu;
}

Gpu::Gpu(std::shared_ptr<const Instance> instance, const PhysicalDevice& physical)
    : device_(std::move(instance), physical),
      device_memory_(device_, MemoryPool::Kind::Device),
      host_memory_(device_, MemoryPool::Kind::Host),
      pipelines_(device_),
      transfer_(device_),
      transfer_done_(make_fence(device_)) {}

std::shared_ptr<Range> Gpu::take(MemoryPool::Kind kind, size_t bytes) const {
  struct Loan {
    std::shared_ptr<const Gpu> gpu;
    MemoryPool* pool;
    Range range;

    ~Loan() {
      if (range.bytes > 0) pool->give_back(range);
    }
  };
  const auto loan = std::make_shared<Loan>();
  loan->gpu = shared_from_this();
  loan->pool = kind == MemoryPool::Kind::Device ? &device_memory_ : &host_memory_;
  loan->range = loan->pool->take(bytes);
  return {loan, &loan->range};
}

Tensor Gpu::allocate(ElementType type, const Shape& shape) const {
  Tensor tensor(type, shape, {});
  const std::shared_ptr<Range> range = take(MemoryPool::Kind::Device, word_bytes_of(tensor));
  tensor.storage() = {this, range.get(), 0, range};
  return tensor;
}

void Gpu::in_pieces(const Tensor& tensor, FunctionRef<void(int64_t, int64_t, const Range&, const Range&)> move) const {
  // 8 MB take a millisecond on the bus, which hides the cost of a submission.
  constexpr int64_t kPiece = int64_t{2} << 20;
  const std::shared_ptr<Range> staging =
      take(MemoryPool::Kind::Host, static_cast<size_t>(std::min(tensor.size(), kPiece)) * kWordBytes);
  for (int64_t first = 0; first < tensor.size(); first += kPiece) {
    const int64_t count = std::min(kPiece, tensor.size() - first);
    const size_t bytes = static_cast<size_t>(count) * kWordBytes;
    move(first, count, staging->part(0, bytes), range_of(tensor).part(static_cast<size_t>(first) * kWordBytes, bytes));
  }
}

void Gpu::copy_now(const Range& source, const Range& target) const {
  const std::lock_guard lock(transfer_mutex_);
  transfer_.reset();
  transfer_.begin();
  transfer_.barrier();
  transfer_.copy(source, target, source.bytes);
  transfer_.barrier();
  device_.execute(std::array{transfer_.end()}, transfer_done_.get());
}

void Gpu::upload(const Tensor& source, const Tensor& target) const {
  in_pieces(target, [&](int64_t first, int64_t count, const Range& staging, const Range& piece) {
    to_words(source, first, count, staging.mapped);
    copy_now(staging, piece);
  });
}

void Gpu::download(const Tensor& source, Tensor& target) const {
  in_pieces(source, [&](int64_t first, int64_t count, const Range& staging, const Range& piece) {
    copy_now(piece, staging);
    from_words(staging.mapped, target, first, count);
  });
}

}  // namespace loadstone::vulkan
