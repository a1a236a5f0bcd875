// A provider and a device that use nothing but the interfaces of src/runtime.
#pragma once

#include <deque>
#include <functional>

#include "base/strings.h"
#include "optimize/upgrade.h"
#include "runtime/cpu/cpu_provider.h"
#include "runtime/provider_registry.h"

namespace loadstone::mock {

// Its work runs only when something waits for it, so a missing wait gives a wrong result.
class LazyStream final : public Stream {
 public:
  explicit LazyStream(const Device& device) : device_(device) {}

  const Device& device() const override { return device_; }
  void copy(const Tensor& source, const Tensor& target) override {
    enqueue([=, this] { device_.copy(source, target); });
  }
  std::unique_ptr<Event> record() override { return std::make_unique<Point>(*this, done_ + work_.size()); }
  void wait_for(const Event& event) override {
    enqueue([point = dynamic_cast<const Point&>(event)] { point.wait(); });
  }

  void enqueue(std::function<void()> work) { work_.push_back(std::move(work)); }
  size_t pending() const { return work_.size(); }

 private:
  class Point final : public Event {
   public:
    Point(LazyStream& stream, size_t count) : stream_(stream), count_(count) {}

    void wait() const override {
      for (; stream_.done_ < count_; ++stream_.done_, stream_.work_.pop_front()) stream_.work_.front()();
    }

   private:
    LazyStream& stream_;
    size_t count_;
  };

  const Device& device_;
  std::deque<std::function<void()>> work_;
  size_t done_ = 0;
};

// Its buffers are handles, so the host would read nonsense if it took one for an address.
class MockDevice final : public Device {
 public:
  explicit MockDevice(std::string name) : name_(std::move(name)) {}

  std::string_view name() const override { return name_; }
  std::string_view type() const override { return "mock"; }

  Tensor allocate(ElementType type, const Shape& shape) const override {
    const auto memory = std::make_shared<std::vector<std::byte>>(Tensor(type, shape, {}).byte_size(), std::byte{0xFF});
    return {type, shape, {this, memory.get(), 0, memory}};
  }
  void upload(const Tensor& source, const Tensor& target) const override {
    ++uploads;
    std::copy_n(source.data(), source.byte_size(), view_of(target).data());
  }
  void download(const Tensor& source, Tensor& target) const override {
    ++downloads;
    std::copy_n(view_of(source).data(), source.byte_size(), target.data());
  }
  void copy(const Tensor& source, const Tensor& target) const override {
    std::copy_n(view_of(source).data(), source.byte_size(), view_of(target).data());
  }
  std::unique_ptr<Stream> make_stream() const override { return std::make_unique<LazyStream>(*this); }

  static Tensor view_of(const Tensor& held) {
    const Storage& storage = held.storage();
    return Tensor::borrow(held.type(), held.shape(),
                          static_cast<std::vector<std::byte>*>(storage.buffer)->data() + storage.offset);
  }

  mutable int uploads = 0;
  mutable int downloads = 0;

 private:
  std::string name_;
};

// It runs the CPU's code on the device's memory. Every output must have the type and shape of the first input.
class MockExecutable final : public Executable {
 public:
  MockExecutable(const MockDevice& device, std::unique_ptr<Executable> inner)
      : device_(device), inner_(std::move(inner)) {}

  void run(std::span<Value> inputs, std::span<Value> outputs, const RunState& state) const override {
    std::vector<Tensor> sources;
    std::vector<Tensor> targets;
    for (const Value& input : inputs) sources.push_back(on_device(input.tensor(), &device_));
    for (const Value& output : outputs) {
      const bool is_offered = device_of(output) != nullptr && !is_device_request(output);
      targets.push_back(is_offered ? output.tensor() : device_.allocate(sources[0].type(), sources[0].shape()));
    }
    const auto work = [this, sources, targets] {
      std::vector<Value> views;
      for (const Tensor& source : sources) views.emplace_back(MockDevice::view_of(source));
      std::vector<Value> results(targets.size());
      inner_->run(views, results, {});
      for (size_t i = 0; i < targets.size(); ++i)
        std::copy_n(results[i].tensor().data(), targets[i].byte_size(), MockDevice::view_of(targets[i]).data());
    };
    state.stream != nullptr ? dynamic_cast<LazyStream&>(*state.stream).enqueue(work) : work();
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = on_device(targets[i], device_of(outputs[i]), state.stream);
  }

 private:
  const MockDevice& device_;
  std::unique_ptr<Executable> inner_;
};

// It has an operator of its own, mock.Twice, which it can only get as written.
class MockProvider final : public Provider {
 public:
  // Both are patterns of operators.
  MockProvider(std::string name, std::string heavy, std::string light, GraphForm form = GraphForm::Fused)
      : memory(std::make_shared<MockDevice>(name + "'s device")),
        name_(std::move(name)),
        heavy_(std::move(heavy)),
        light_(std::move(light)),
        form_(form) {}

  std::string_view name() const override { return name_; }
  std::shared_ptr<const Device> device() const override { return memory; }
  GraphForm graph_form() const override { return form_; }

  Claim claim(const Node& node, const Registry& /*registry*/) const override {
    const bool is_heavy = matches(node.op_type, heavy_);
    return {is_heavy || matches(node.op_type, light_) ? "" : name_ + " lacks it", is_heavy};
  }

  std::unique_ptr<Executable> compile(Graph& partition, const CompileContext& context) const override {
    for (Node& node : partition.nodes) {
      const Variable& made = *node.outputs[0];
      seen.push_back(message("{}: {} of rank {}{}", node.op_type, made.type(), made.rank(),
                             made.declared ? ", declared " + to_string(*made.declared) : ""));
      if (!node.is("Twice", "mock")) continue;
      partition.set_input(node, 1, node.inputs[0]);
      node.op_type = "Add";
      node.domain.clear();
      node.opset = kNewestOpset;
    }
    if (form_ == GraphForm::AsWritten) check_and_upgrade(partition, context.registry);
    return std::make_unique<MockExecutable>(*memory, cpu::CpuProvider().compile(partition, context));
  }

  std::shared_ptr<MockDevice> memory;
  mutable std::vector<std::string> seen;  // The nodes of its partitions.

 private:
  std::string name_;
  std::string heavy_;
  std::string light_;
  GraphForm form_;
};

inline ProviderDefinition definition_of(const std::shared_ptr<const MockProvider>& provider) {
  return {.name = std::string(provider->name()), .own_options = "colour", .open = [provider](const ProviderRequest&) {
            return provider;
          }};
}

}  // namespace loadstone::mock
