#include <set>

#include "base/device.h"
#include "loadstone/binding.h"
#include "ort_api/memory.h"
#include "ort_api/run_options.h"
#include "ort_api/table.h"
#include "ort_api/values.h"

namespace loadstone::ort_api {
namespace {

// OrtIoBinding.
struct BindingHandle {
  Session session;
  bool copies_inputs = false;
  Binding binding = Binding(session);
  std::set<std::string> device_outputs;  // As the client sees them.

  void note_output(std::string_view name, bool on_device) {
    device_outputs.erase(std::string(name));
    if (on_device) device_outputs.emplace(name);
  }
};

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
  std::vector<std::unique_ptr<ValueHandle>> made;
  for (const NamedValue& output : handle.binding.outputs()) {
    made.push_back(make_output_handle(output, handle.session.outputs()));
    made.back()->stands_for_device = handle.device_outputs.contains(output.name);
  }
  ClientMemory memory(allocator);
  values = memory.array<ValueHandle*>(made.size());
  for (size_t i = 0; i < made.size(); ++i) values[i] = made[i].release();
  memory.hand_over();
  return made.size();
}

}  // namespace

void add_binding_functions(Table& table) {
  table.add<Slot::CreateIoBinding>([](const SessionHandle& handle) {
    return std::make_unique<BindingHandle>(BindingHandle{handle.session, handle.copies_bound_inputs});
  });
  table.release<Slot::ReleaseIoBinding, BindingHandle>();
  table.add<Slot::BindInput>([](BindingHandle& handle, std::string_view name, const ValueHandle& input) {
    const Value& value = input.value;
    const bool copies =
        handle.copies_inputs && value.is_tensor() && device_of(value) == nullptr && !input.stands_for_device;
    handle.binding.bind_input(std::string(name), copies ? Value(value.tensor().clone()) : value);
  });
  table.add<Slot::BindOutput>([](BindingHandle& handle, std::string_view name, const ValueHandle& output) {
    handle.binding.bind_output(std::string(name), output.value.is_tensor() ? output.value : Value());
    handle.note_output(name, output.stands_for_device);
  });
  table.add<Slot::BindOutputToDevice>([](BindingHandle& handle, std::string_view name, const MemoryInfo& memory) {
    is_host_memory(memory) ? handle.binding.bind_output(std::string(name))
                           : handle.binding.bind_output_to_device(std::string(name));
    handle.note_output(name, !is_host_memory(memory));
  });
  table.add<Slot::ClearBoundInputs>([](BindingHandle& handle) { handle.binding.clear_inputs(); });
  table.add<Slot::ClearBoundOutputs>([](BindingHandle& handle) { handle.binding.clear_outputs(); });
  table.ignore<Slot::SynchronizeBoundInputs, Slot::SynchronizeBoundOutputs>();

  table.add<Slot::RunWithBinding>([](const SessionHandle& session, const RunSettings* settings, BindingHandle& handle) {
    if (&session.session.inputs() != &handle.session.inputs())
      fail_argument("the binding was made for another session.");
    if (handle.binding.outputs().empty()) fail_argument("no output is bound. Bind at least one.");
    run_with(session, settings, [&](const RunOptions& options, const std::vector<NamedValue>& more_inputs) {
      handle.binding.run(options, more_inputs);
    });
  });
  table.add<Slot::GetBoundOutputNames>(
      [](const BindingHandle& handle, Allocator& allocator, char*& names, size_t*& lengths) {
        return give_output_names(handle.binding, allocator, names, lengths);
      });
  table.add<Slot::GetBoundOutputValues>([](const BindingHandle& handle, Allocator& allocator, ValueHandle**& values) {
    return give_output_values(handle, allocator, values);
  });
}

}  // namespace loadstone::ort_api
