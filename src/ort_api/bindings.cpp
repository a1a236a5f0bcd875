#include "ort_api/bindings.h"

#include "base/device.h"
#include "ort_api/memory.h"
#include "ort_api/run_options.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

// One buffer with all the names, without terminators.
size_t give_output_names(const Binding& binding, Allocator& allocator, char*& names, size_t*& lengths) {
  std::string joined;
  for (const NamedValue& output : binding.outputs()) joined += output.name;
  ClientMemory memory(allocator);
  char* text = binding.outputs().empty() ? nullptr : memory.text(joined);
  lengths = memory.array<size_t>(binding.outputs().size());
  names = text;
  std::ranges::transform(binding.outputs(), lengths, [](const NamedValue& output) { return output.name.size(); });
  memory.hand_over();
  return binding.outputs().size();
}

size_t give_output_values(const BindingHandle& handle, Allocator& allocator, ValueHandle**& values) {
  std::vector<std::unique_ptr<ValueHandle>> made = handle.outputs();
  ClientMemory memory(allocator);
  values = memory.array<ValueHandle*>(made.size());
  for (size_t i = 0; i < made.size(); ++i) values[i] = made[i].release();
  memory.hand_over();
  return made.size();
}

}  // namespace

void BindingHandle::bind_input(const std::string& name, const ValueHandle& input) {
  const Value& value = input.value;
  const bool copies = binding_.session().asked_for_device() && value.is_tensor() && device_of(value) == nullptr &&
                      !input.stands_for_device;
  binding_.bind_input(name, copies ? Value(value.tensor().clone()) : value);
}

void BindingHandle::bind_output(const std::string& name, const ValueHandle& output) {
  binding_.bind_output(name, output.value.is_tensor() ? output.value : Value());
  note_output(name, output.stands_for_device);
}

void BindingHandle::bind_output_to(const std::string& name, bool is_device) {
  is_device ? binding_.bind_output_to_device(name) : binding_.bind_output(name);
  note_output(name, is_device);
}

void BindingHandle::note_output(const std::string& name, bool is_device) {
  device_outputs_.erase(name);
  if (is_device) device_outputs_.insert(name);
}

std::vector<std::unique_ptr<ValueHandle>> BindingHandle::outputs() const {
  std::vector<std::unique_ptr<ValueHandle>> made;
  for (const NamedValue& output : binding_.outputs()) {
    made.push_back(make_output_handle(output, binding_.session().outputs()));
    made.back()->stands_for_device = device_outputs_.contains(output.name);
  }
  return made;
}

void BindingHandle::run(const RunOptions& options, const std::vector<NamedValue>& more_inputs) {
  if (binding_.outputs().empty()) fail_argument("no output is bound. Bind at least one.");
  binding_.run(options, more_inputs);
}

void add_binding_functions(Table& table) {
  table.add<Slot::CreateIoBinding>(
      [](const SessionHandle& handle) { return std::make_unique<BindingHandle>(handle.session); });
  table.release<Slot::ReleaseIoBinding, BindingHandle>();
  table.add<Slot::BindInput>([](BindingHandle& handle, std::string_view name, const ValueHandle& input) {
    handle.bind_input(std::string(name), input);
  });
  table.add<Slot::BindOutput>([](BindingHandle& handle, std::string_view name, const ValueHandle& output) {
    handle.bind_output(std::string(name), output);
  });
  table.add<Slot::BindOutputToDevice>([](BindingHandle& handle, std::string_view name, const MemoryInfo& memory) {
    handle.bind_output_to(std::string(name), !is_host_memory(memory));
  });
  table.add<Slot::ClearBoundInputs>([](BindingHandle& handle) { handle.binding().clear_inputs(); });
  table.add<Slot::ClearBoundOutputs>([](BindingHandle& handle) { handle.binding().clear_outputs(); });
  const auto synchronize = [](const BindingHandle& handle) { handle.binding().session().synchronize(); };
  table.add<Slot::SynchronizeBoundInputs>(synchronize);
  table.add<Slot::SynchronizeBoundOutputs>(synchronize);

  table.add<Slot::RunWithBinding>([](const SessionHandle& session, const RunSettings* settings, BindingHandle& handle) {
    if (&session.session.inputs() != &handle.binding().session().inputs())
      fail_argument("the binding was made for another session.");
    run_with(session, settings, [&](const RunOptions& options, const std::vector<NamedValue>& more_inputs) {
      handle.run(options, more_inputs);
    });
  });
  table.add<Slot::GetBoundOutputNames>(
      [](const BindingHandle& handle, Allocator& allocator, char*& names, size_t*& lengths) {
        return give_output_names(handle.binding(), allocator, names, lengths);
      });
  table.add<Slot::GetBoundOutputValues>([](const BindingHandle& handle, Allocator& allocator, ValueHandle**& values) {
    return give_output_values(handle, allocator, values);
  });
}

}  // namespace loadstone::ort_api
