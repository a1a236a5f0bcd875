#include "ort_api/plugins/partition.h"

#include "base/device.h"
#include "base/strings.h"

namespace loadstone::ort_api {

class PluginPartition::Run {
 public:
  Run(const PluginPartition& partition, PartitionCall& call)
      : partition_(partition), plugin_(*partition.plugin_), call_(call), values_(partition.value_count_) {
    stream_ = dynamic_cast<PluginStream*>(call.stream());
    if (stream_ != nullptr) return;
    if (call.stream() != nullptr) call.stream()->synchronize();
    stream_ = plugin_.stream_of_run();
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  // After a failure, work may be left that uses the values.
  ~Run() {
    try {
      if (stream_ != nullptr) stream_->synchronize();
    } catch (...) {
      return;
    }
  }

  void perform() {
    for (size_t i = 0; i < partition_.input_count_; ++i) store(i, call_.input(static_cast<int>(i)));
    for (const Step& step : partition_.steps_) {
      call_.throw_if_cancelled();
      try {
        compute(step);
      } catch (const Error& error) {
        throw error.within(step.label);
      }
      for (const size_t dead : step.last_uses) {
        // A compiler's allocator may know nothing of streams, and give the memory to another run at once.
        if (stream_ != nullptr && step.kernel->definition().op_type.empty()) in_use_.push_back(values_[dead].on_device);
        values_[dead] = {};
      }
    }
    for (int i = 0; i < std::ssize(partition_.outputs_); ++i) {
      const size_t value = partition_.outputs_[i];
      const bool stays = call_.may_stay_on_device(i) && !values_[value].on_device.is_none();
      call_.set_output(i, fetch(value, !stays));
    }
    if (stream_ != nullptr) std::exchange(stream_, nullptr)->synchronize();
  }

 private:
  struct Copies {
    Value on_host;
    Value on_device;
  };

  void store(size_t number, Value value) {
    (device_of(value) != nullptr ? values_[number].on_device : values_[number].on_host) = std::move(value);
  }

  // Strings, and values that are no tensors, are always on the host.
  const Value& fetch(size_t number, bool on_host) {
    auto& [host, device] = values_[number];
    if (host.is_none() && device.is_none()) return host;
    if (on_host || plugin_.memory() == nullptr) {
      if (host.is_none()) {
        const Tensor copy(device.tensor().type(), device.tensor().shape());
        host = copy;
        plugin_.copy(device.tensor(), copy, stream_);
        if (stream_ != nullptr) stream_->synchronize();
      }
      return host;
    }
    if (!device.is_none()) return device;
    if (!host.is_tensor() || host.tensor().type() == ElementType::String) return host;
    device = plugin_.allocate(host.tensor().type(), host.tensor().shape(), stream_);
    plugin_.copy(host.tensor(), device.tensor(), stream_);
    if (stream_ != nullptr) in_use_.push_back(host);
    return device;
  }

  ValueHandle handle_of(Value value) const {
    return plugin_.memory() != nullptr ? plugin_.memory()->handle_of(std::move(value)) : ValueHandle{std::move(value)};
  }

  // An output that may share an input's memory does, since no kernel is allowed to write to an input.
  ValueHandle make_output(const Step& step, const KernelContext& context, size_t index, const Shape& shape) {
    const KernelDefinition& definition = step.kernel->definition();
    const ElementType type = step.output_types[index];
    const bool on_host = plugin_.memory() == nullptr || definition.makes_on_host(index) || type == ElementType::String;
    const auto alias = definition.aliases.find(index);
    if (alias != definition.aliases.end() && alias->second < context.inputs.size()) {
      Value shared = context.inputs[alias->second].value;
      if (shared.is_tensor() && shared.tensor().type() == type && shared.tensor().size() == shape.element_count() &&
          (device_of(shared) == nullptr) == on_host && shared.tensor().storage().owner) {
        shared.tensor().reinterpret(type, shape);
        return handle_of(std::move(shared));
      }
    }
    return handle_of(on_host ? Tensor(type, shape) : plugin_.allocate(type, shape, stream_));
  }

  void compute(const Step& step) {
    const KernelInfo& info = step.kernel->info();
    KernelContext context = {info, call_, info.constants, step.output_types,
                             std::vector<ValueHandle>(step.outputs.size())};
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] != kNoSlot)
        context.inputs[i] = handle_of(fetch(step.inputs[i], step.kernel->definition().takes_on_host(i)));
    }
    const auto make = [&](size_t index, const Shape& shape) { return make_output(step, context, index, shape); };
    const FunctionRef<ValueHandle(size_t, const Shape&)> maker = make;
    context.make_output = &maker;
    context.stream = stream_;
    step.kernel->compute(context);
    bool has_host_output = false;
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      Value& output = context.outputs[i].value;
      has_host_output = has_host_output || (output.is_tensor() && device_of(output) == nullptr);
      if (step.outputs[i] == kNoSlot) continue;
      if (output.is_none()) fail(ErrorCode::ProviderFail, "the plug-in did not make its output {}.", i);
      store(step.outputs[i], output);
    }
    // The kernel may only have enqueued its copy to the host.
    if (has_host_output && stream_ != nullptr) stream_->synchronize();
  }

  const PluginPartition& partition_;
  const PluginInstance& plugin_;
  PartitionCall& call_;
  PluginStream* stream_ = nullptr;
  std::vector<Copies> values_;
  std::vector<Value> in_use_;  // The stream may still be reading them.
};

PluginPartition::PluginPartition(std::shared_ptr<const PluginInstance> plugin, const GraphDescription& graph,
                                 KernelMaker make_kernel)
    : plugin_(std::move(plugin)), input_count_(graph.inputs.size()) {
  std::unordered_map<const ValueDescription*, size_t> numbers;
  for (const ValueDescription* input : graph.inputs) numbers[input] = value_count_++;
  std::unordered_map<const ValueDescription*, size_t> last_readers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const ValueDescription* input : graph.nodes[i].inputs) last_readers[input] = i;
  }
  for (const ValueDescription* output : graph.outputs) last_readers[output] = graph.nodes.size();

  for (const NodeDescription& node : graph.nodes) {
    Step step = {name_node(node)};
    try {
      step.kernel = make_kernel(node);
    } catch (const Error& error) {
      throw error.within(step.label);
    }
    for (const ValueDescription* input : node.inputs) {
      step.inputs.push_back(input == nullptr || input->is_constant ? kNoSlot : numbers.at(input));
      if (step.inputs.back() != kNoSlot && last_readers[input] == steps_.size())
        step.last_uses.push_back(step.inputs.back());
    }
    for (const ValueDescription* output : node.outputs) {
      step.outputs.push_back(output != nullptr && last_readers.contains(output) ? numbers[output] = value_count_++
                                                                                : kNoSlot);
      step.output_types.push_back(output != nullptr ? output->info.type.element : ElementType::Undefined);
    }
    steps_.push_back(std::move(step));
  }
  for (const ValueDescription* output : graph.outputs) outputs_.push_back(numbers.at(output));
}

void PluginPartition::run(PartitionCall& call) const { Run(*this, call).perform(); }

}  // namespace loadstone::ort_api
