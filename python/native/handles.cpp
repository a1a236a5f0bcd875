#include "handles.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "base/device.h"
#include "base/sparse.h"
#include "devices.h"
#include "interpreter.h"
#include "ort_api/bindings.h"
#include "ort_api/cuda_memory.h"
#include "ort_api/run_options.h"
#include "sessions.h"
#include "values.h"

namespace loadstone::python {
namespace {

using ort_api::BindingHandle;
using ort_api::ValueHandle;
using ValuePointer = std::unique_ptr<ValueHandle>;

Value with_owner(Value value, const std::shared_ptr<void>& owner) {
  if (value.is_tensor() && !value.tensor().storage().owner) value.tensor().storage().owner = owner;
  if (value.kind() == Value::Kind::Map)
    return Map{with_owner(value.map().keys, owner).tensor(), with_owner(value.map().values, owner).tensor()};
  if (value.kind() == Value::Kind::Sparse)
    return with_parts(value.sparse(), [&](const Tensor& part) { return with_owner(part, owner).tensor(); });
  if (value.kind() != Value::Kind::Sequence) return value;
  Sequence sequence;
  for (const Value& item : value.sequence().items) sequence.items.push_back(with_owner(item, owner));
  return sequence;
}

// The value shares Python's arrays, and holds them until its last handle is gone.
ValuePointer share_value(nb::handle encoded) {
  const std::shared_ptr<Borrower> borrower(new Borrower, [](Borrower* held) {
    if (const nb::gil_scoped_acquire locked; locked) delete held;
  });
  return ort_api::make_handle(with_owner(borrower->decode(encoded), borrower));
}

// Without a device it is a copy on the host, which bindings treat as they would one there.
ValuePointer copy_for_device(const ValueHandle& handle, const Device* device) {
  const Tensor& tensor = handle.value.tensor();
  ValuePointer copy = ort_api::make_handle(copy_to(tensor, tensor.type() != ElementType::String ? device : nullptr));
  copy->stands_for_device = true;
  return copy;
}

ValuePointer pinned_copy(const ValueHandle& handle, int64_t number) {
  const ort_api::CudaAllocator* allocator = ort_api::CudaAllocator::find(ort_api::cuda_memory_info(number, true));
  if (allocator == nullptr) return copy_for_device(handle, nullptr);
  const Tensor& tensor = handle.value.tensor();
  Tensor copy = allocator->make_tensor(tensor.type(), tensor.shape());
  copy_across(tensor, copy);
  ValuePointer made = ort_api::make_handle(std::move(copy));
  made->stands_for_device = true;
  return made;
}

ValuePointer borrow_from_cuda(nb::handle owner, int64_t number, uintptr_t address, int64_t element,
                              const std::vector<int64_t>& sizes) {
  void* data = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): Python has only the number.
  Tensor tensor = ort_api::borrow_on_device(ort_api::cuda_memory_info(number, false),
                                            element_type_from_onnx(element).value_or(ElementType::Undefined),
                                            ort_api::shape_of(sizes.data(), sizes.size()), data);
  if (!owner.is_none() && !tensor.storage().owner) {
    tensor.storage().owner = std::shared_ptr<PyObject>(owner.inc_ref().ptr(), [](PyObject* held) {
      if (const nb::gil_scoped_acquire locked; locked) nb::handle(held).dec_ref();
    });
  }
  return ort_api::make_handle(std::move(tensor));
}

void prepare_for_stream(const ValueHandle& handle, uintptr_t stream) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python has only the number.
  device_of(handle.value)->borrow_stream(reinterpret_cast<void*>(stream))->wait_for_device();
}

ValuePointer view_of(const ValueHandle& handle, int64_t element, const std::vector<int64_t>& sizes) {
  Tensor view = handle.value.tensor();
  view.reinterpret(element_type_from_onnx(element).value_or(view.type()),
                   ort_api::shape_of(sizes.data(), sizes.size()));
  if (view.byte_size() > handle.value.tensor().byte_size())
    fail_argument("a tensor of {} does not fit the value at that address, which is {}.", view, handle.value);
  ValuePointer made = ort_api::make_handle(std::move(view));
  made->stands_for_device = handle.stands_for_device;
  return made;
}

void define_value(nb::module_& module) {
  nb::class_<ValueHandle>(module, "Value")
      .def_static("share", share_value, nb::arg().none())
      .def_static("borrow_from_cuda", borrow_from_cuda, nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def("encode", [](const ValueHandle& handle) { return encode(handle.value); })
      .def("type", [](const ValueHandle& handle) { return encode_type(handle.type()); })
      .def("has_value", [](const ValueHandle& handle) { return !handle.value.is_none(); })
      .def("is_tensor", [](const ValueHandle& handle) { return handle.value.is_tensor(); })
      .def("is_on_device", [](const ValueHandle& handle) { return device_of(handle.value) != nullptr; })
      .def("device_type",
           [](const ValueHandle& handle) {
             const Device* device = device_of(handle.value);
             return device != nullptr ? device->type() : "cpu";
           })
      .def("cuda_device",
           [](const ValueHandle& handle) {
             const Device* device = device_of(handle.value);
             return ort_api::is_cuda(device) ? std::optional(device->number()) : std::nullopt;
           })
      .def("prepare_for_stream", prepare_for_stream)
      .def("element_type", [](const ValueHandle& handle) { return static_cast<int>(handle.value.tensor().type()); })
      .def("shape",
           [](const ValueHandle& handle) {
             const Shape& shape = handle.value.tensor().shape();
             return std::vector<int64_t>(shape.begin(), shape.end());
           })
      .def("byte_size", [](const ValueHandle& handle) { return handle.value.tensor().byte_size(); })
      .def("address", [](const ValueHandle& handle) { return reinterpret_cast<uintptr_t>(handle.data()); })
      .def("is_same_tensor",
           [](const ValueHandle& handle, const ValueHandle& other) {
             return handle.value.is_tensor() && other.value.is_tensor() &&
                    handle.value.tensor().type() == other.value.tensor().type() &&
                    handle.value.tensor().shape() == other.value.tensor().shape() &&
                    share_start(handle.value.tensor(), other.value.tensor());
           })
      .def("view", view_of)
      .def(
          "copy_from",
          [](ValueHandle& handle, const ValueHandle& source, Stream* stream) {
            copy_across(source.value.tensor(), handle.value.tensor(), stream);
          },
          nb::arg(), nb::arg().none(), nb::call_guard<nb::gil_scoped_release>())
      .def("copy_to_pinned", pinned_copy)
      .def("copy_to_device",
           [](const ValueHandle& handle, std::string_view type, int64_t number, int64_t vendor) {
             std::shared_ptr<const Device> device = find_plugin_memory(type, number, vendor);
             if (!device) device = find_device(type, {{"device_id", std::to_string(number)}});
             return copy_for_device(handle, device.get());
           })
      .def("copy_for_session", [](const ValueHandle& handle, const ort_api::SessionHandle& session) {
        return copy_for_device(handle, session.session.main_device().get());
      });
}

void run_binding(BindingHandle& handle, const ort_api::SessionHandle& session, const nb::dict& more, const Flag* cancel,
                 nb::handle entries) {
  const ort_api::Settings settings = settings_from(entries);
  Borrower borrower;
  std::vector<NamedValue> inputs;
  for (const auto& [name, encoded] : more) inputs.push_back({from_python_text(name), borrower.decode(encoded)});
  handle.binding().set_session(session.session);
  run_unlocked([&](const std::function<bool()>& should_stop) {
    ort_api::run_with(session, nullptr, [&](const RunOptions& given, const std::vector<NamedValue>&) {
      handle.run(run_options_of(given, cancel, should_stop, settings), inputs);
    });
  });
}

nb::dict bound_outputs(const BindingHandle& handle) {
  std::vector<ValuePointer> values = handle.outputs();
  nb::dict outputs;
  for (size_t i = 0; i < values.size(); ++i)
    outputs[to_python_text(handle.binding().outputs()[i].name)] = nb::cast(std::move(values[i]));
  return outputs;
}

nb::list copy_bound_outputs(const BindingHandle& handle) {
  nb::list copies;
  for (const auto& [name, value] : handle.binding().outputs())
    copies.append(encode(value.is_tensor() ? Value(value.tensor().clone()) : value));
  return copies;
}

void define_binding(nb::module_& module) {
  nb::class_<BindingHandle>(module, "Binding")
      .def("__init__", [](BindingHandle* handle,
                          const ort_api::SessionHandle& session) { new (handle) BindingHandle(session.session); })
      .def("bind_input",
           [](BindingHandle& handle, const ort_api::SessionHandle& session, nb::handle name, const ValueHandle& value) {
             handle.binding().set_session(session.session);
             handle.bind_input(from_python_text(name), value);
           })
      .def("bind_output", [](BindingHandle& handle, nb::handle name,
                             const ValueHandle& value) { handle.bind_output(from_python_text(name), value); })
      .def("bind_output_to", [](BindingHandle& handle, nb::handle name,
                                bool is_device) { handle.bind_output_to(from_python_text(name), is_device); })
      .def("clear_input",
           [](BindingHandle& handle, nb::handle name) { handle.binding().clear_input(from_python_text(name)); })
      .def("clear_inputs", [](BindingHandle& handle) { handle.binding().clear_inputs(); })
      .def("clear_outputs", [](BindingHandle& handle) { handle.binding().clear_outputs(); })
      .def("outputs", bound_outputs)
      .def("copy_outputs", copy_bound_outputs)
      .def("run", run_binding, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace

void define_handles(nb::module_& module) {
  define_value(module);
  define_binding(module);
}

}  // namespace loadstone::python
