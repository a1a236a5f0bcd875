#include "base/device.h"
#include "ort_api/arguments.h"
#include "ort_api/cuda_memory.h"
#include "ort_api/plugins/registry.h"
#include "ort_api/table.h"
#include "ort_api/types.h"
#include "ort_api/values.h"

namespace loadstone::ort_api {
namespace {

ElementType defined_element_type(int32_t number) {
  if (number == 0) fail_argument("a tensor needs an element type, but was given the undefined one.");
  return element_type_from_client(number);
}

// Frees a client's memory. It is made empty, so that a call that fails has taken nothing over.
struct ClientBlock {
  Allocator* allocator = nullptr;
  void* memory = nullptr;
  std::shared_ptr<const void> plugin;  // Keeps the code of a plug-in's allocator loaded.

  ~ClientBlock() {
    if (allocator != nullptr && allocator->free != nullptr) notify_client(allocator->free, allocator, memory);
  }
};

void free_with(Allocator& allocator, void* memory, Tensor& tensor, std::shared_ptr<ClientBlock> block) noexcept {
  block->allocator = &allocator;
  block->memory = memory;
  block->plugin = std::move(tensor.storage().owner);
  tensor.storage().owner = std::move(block);
}

std::shared_ptr<const PluginMemory> plugin_memory_of(const MemoryInfo& memory) {
  const auto plugins = is_host_memory(memory) ? nullptr : PluginRegistry::if_any();
  return plugins ? plugins->find_memory(memory) : nullptr;
}

Tensor borrow_in(const MemoryInfo& memory, ElementType type, const Shape& shape, void* data) {
  if (is_host_memory(memory)) return Tensor::borrow(type, shape, data);
  const auto plugin = plugin_memory_of(memory);
  return plugin ? plugin->borrow(type, shape, data) : borrow_on_device(memory, type, shape, data);
}

bool stands_for_device(const MemoryInfo& memory) { return &memory == &memory_of(device_stand_in_allocator()); }

Tensor allocate_with(Allocator& allocator, ElementType type, Shape shape) {
  const bool is_ours = &allocator == &host_allocator() || &allocator == &device_stand_in_allocator();
  if (is_ours || type == ElementType::String) return Tensor(type, std::move(shape));
  if (const CudaAllocator* cuda = CudaAllocator::from(allocator)) return cuda->make_tensor(type, shape);
  const MemoryInfo& memory = memory_of(allocator);
  if (const auto plugin = plugin_memory_of(memory))
    return plugin->allocate_with(allocator, plugin, type, shape, nullptr);
  if (shape.element_count() == 0) return Tensor(type, std::move(shape));
  if (!is_cuda_memory(memory)) require_host_memory(memory);
  const auto block = std::make_shared<ClientBlock>();
  block->memory = allocate_from(allocator, Tensor(type, shape, {}).byte_size());
  block->allocator = &allocator;
  if (const auto plugins = PluginRegistry::if_any()) block->plugin = plugins->holder_of(allocator);
  Tensor tensor = borrow_in(memory, type, shape, block->memory);
  tensor.storage().owner = block;
  return tensor;
}

Tensor borrow_from_client(const MemoryInfo& memory, void* data, size_t bytes, const int64_t* sizes, size_t rank,
                          int32_t element) {
  const ElementType type = defined_element_type(element);
  if (type == ElementType::String)
    fail_argument(
        "a tensor of strings cannot use the caller's memory. Make it with CreateTensorAsOrtValue, and fill it.");
  const Tensor tensor(type, shape_of(sizes, rank), {});
  if (bytes < tensor.byte_size())
    fail_argument("a tensor of {} needs {} bytes, but the buffer has {}.", tensor, tensor.byte_size(), bytes);
  if (data == nullptr && tensor.size() > 0) fail_argument("the data of a tensor of {} is a null pointer.", tensor);
  return borrow_in(memory, type, tensor.shape(), data);
}

void* element_at(const ValueHandle& handle, std::span<const int64_t> position) {
  const Tensor& tensor = handle.value.tensor();
  if (tensor.type() == ElementType::String || bits_of(tensor.type()) < 8)
    fail_argument("an element of {} has no address.", tensor.type());
  if (std::ssize(position) != tensor.rank())
    fail_argument("the position has {} indices, but the tensor is {}.", position.size(), tensor);
  int64_t offset = 0;
  for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
    if (position[axis] < 0 || position[axis] >= tensor.shape()[axis])
      fail_argument("position {} is outside the tensor, which is {}.", Shape(position), tensor);
    offset = offset * tensor.shape()[axis] + position[axis];
  }
  return handle.data() + offset * (bits_of(tensor.type()) / 8);
}

void copy_tensors(std::span<const ValueHandle* const> sources, std::span<ValueHandle* const> targets, Stream* stream) {
  for (size_t i = 0; i < sources.size(); ++i) {
    const Tensor& source = sources[i]->value.tensor();
    const Tensor& target = targets[i]->value.tensor();
    if (source.type() != target.type() || source.size() != target.size())
      fail_argument("source {} is {}, but its target is {}.", i, source, target);
  }
  for (size_t i = 0; i < sources.size(); ++i)
    copy_across(sources[i]->value.tensor(), targets[i]->value.tensor(), stream);
}

void add_value_functions(Table& table) {
  table.release<Slot::ReleaseValue, ValueHandle>();
  table.add<Slot::HasValue>([](const ValueHandle& handle) { return !handle.value.is_none(); });
  table.add<Slot::IsTensor>([](const ValueHandle& handle) {
    return handle.value.is_none() ? handle.type().kind == ValueType::Kind::Tensor : handle.value.is_tensor();
  });
  table.add<Slot::GetValueType>([](const ValueHandle& handle) {
    return handle.value.is_tensor() ? OnnxType::Tensor : onnx_type_of(handle.type().kind);
  });
  table.add<Slot::GetTypeInfo>([](const ValueHandle& handle) { return std::make_unique<ValueType>(handle.type()); });
}

}  // namespace

ValueType ValueHandle::type() const { return declared ? *declared : type_of(value); }

Tensor ValueHandle::on_host() const { return on_device(value.tensor(), nullptr); }

std::byte* ValueHandle::data() const {
  const Device* device = device_of(value);
  if (has_addresses(device)) return static_cast<std::byte*>(device->address_of(value.tensor()));
  Tensor tensor = device != nullptr ? mirror : value.tensor();
  if (device != nullptr) device->download(value.tensor(), tensor);
  return tensor.data();
}

std::unique_ptr<ValueHandle> make_handle(Value value) {
  auto handle = std::make_unique<ValueHandle>(ValueHandle{std::move(value)});
  const Device* device = device_of(handle->value);
  if (const auto* plugin = dynamic_cast<const PluginMemory*>(device)) {
    handle->memory = plugin->info();
  } else if (has_addresses(device)) {
    handle->memory = cuda_memory_info(device->number(), false);
  } else if (device != nullptr) {
    handle->mirror = Tensor(handle->value.tensor().type(), handle->value.tensor().shape());
  }
  return handle;
}

std::unique_ptr<ValueHandle> make_output_handle(NamedValue output, const std::vector<ValueInfo>& declared) {
  std::unique_ptr<ValueHandle> handle = make_handle(std::move(output.value));
  const Value& value = handle->value;
  if (value.is_none() || (value.kind() == Value::Kind::Sequence && value.sequence().items.empty())) {
    const auto info = std::ranges::find(declared, output.name, &ValueInfo::name);
    if (info == declared.end()) return handle;
    const ValueType& type = info->type;
    if (type.kind == ValueType::Kind::Optional) {
      handle->declared = type.inner;
    } else if (type.kind != ValueType::Kind::Unknown) {
      handle->declared = std::make_shared<ValueType>(type);
    }
  }
  return handle;
}

Shape shape_of(const int64_t* sizes, size_t rank) {
  Shape shape(array_of(sizes, rank, "dimensions"));
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    fail_argument("the shape {} has a negative size. Give each axis its real size.", shape);
  return shape;
}

Tensor copy_with(Allocator& allocator, const Tensor& tensor) {
  Tensor copy = allocate_with(allocator, tensor.type(), tensor.shape());
  copy_across(tensor, copy);
  return copy;
}

void add_tensor_functions(Table& table) {
  table.add<Slot::CreateTensorAsOrtValue>([](Allocator& allocator, const int64_t* sizes, size_t rank, int32_t element) {
    auto handle = make_handle(allocate_with(allocator, defined_element_type(element), shape_of(sizes, rank)));
    handle->stands_for_device = &allocator == &device_stand_in_allocator();
    const CudaAllocator* cuda = CudaAllocator::from(allocator);
    if (cuda != nullptr && handle->value.tensor().type() != ElementType::String) handle->memory = cuda->memory();
    return handle;
  });
  table.add<Slot::CreateTensorWithDataAsOrtValue>(
      [](const MemoryInfo& memory, void* data, size_t bytes, const int64_t* sizes, size_t rank, int32_t element) {
        return std::make_unique<ValueHandle>(ValueHandle{
            borrow_from_client(memory, data, bytes, sizes, rank, element), {}, memory, {}, stands_for_device(memory)});
      });
  table.add<Slot::CreateTensorWithDataAndDeleterAsOrtValue>(
      [](Allocator& deleter, void* data, size_t bytes, const int64_t* sizes, size_t rank, int32_t element) {
        auto handle = make_handle(borrow_from_client(memory_of(deleter), data, bytes, sizes, rank, element));
        handle->stands_for_device = &deleter == &device_stand_in_allocator();
        free_with(deleter, data, handle->value.tensor(), std::make_shared<ClientBlock>());
        return handle;
      });

  table.add<Slot::GetTensorMutableData>([](ValueHandle& handle) { return handle.data(); });
  table.add<Slot::GetTensorData>([](const ValueHandle& handle) { return handle.data(); });
  table.add<Slot::TensorAt>([](ValueHandle& handle, const int64_t* position, size_t rank) {
    return element_at(handle, array_of(position, rank, "indices"));
  });
  table.add<Slot::GetTensorSizeInBytes>([](const ValueHandle& handle) {
    const Tensor& tensor = handle.value.tensor();
    if (tensor.type() == ElementType::String) fail_argument("a tensor of strings has no size in bytes.");
    return tensor.byte_size();
  });
  table.add<Slot::GetTensorTypeAndShape>([](const ValueHandle& handle) {
    const Value& value = handle.value;
    return std::make_unique<ValueType>(value.kind() == Value::Kind::Sparse ? type_of(value) : type_of(value.tensor()));
  });
  table.add<Slot::GetTensorElementTypeAndShapeDataReference>(
      [](const ValueHandle& handle, int32_t& element, const int64_t*& sizes) {
        const Tensor& tensor = handle.value.tensor();
        element = element_type_for_client(tensor.type());
        sizes = tensor.rank() > 0 ? tensor.shape().begin() : nullptr;
        return tensor.rank();
      });
  table.add<Slot::GetTensorMemoryInfo>([](const ValueHandle& handle) { return &handle.memory; });
  table.add<Slot::CopyTensors>(
      [](const void*, const ValueHandle* const* sources, ValueHandle* const* targets, Stream* stream, size_t count) {
        copy_tensors(pointers_of(sources, count, "sources"), pointers_of(targets, count, "targets"), stream);
      });
  add_value_functions(table);
}

}  // namespace loadstone::ort_api
