#include "onnx/model_reader.h"
#include "optimize/upgrade.h"
#include "runtime/cpu/cpu_provider.h"
#include "runtime/device/partition.h"
#include "runtime/test_model.h"

namespace loadstone {
namespace {

// Its buffers are handles, so the host would read nonsense if it took one for an address.
class MockDevice final : public Device {
 public:
  std::string_view name() const override { return "the mock device"; }

  Tensor allocate(ElementType type, const Shape& shape) const override {
    const auto memory = std::make_shared<std::vector<std::byte>>(Tensor(type, shape, {}).byte_size());
    return {type, shape, {this, memory.get(), 0, memory}};
  }
  void upload(const Tensor& source, const Tensor& target) const override {
    ++uploads;
    std::copy_n(source.data(), source.byte_size(), memory_of(target.storage()));
  }
  void download(const Tensor& source, Tensor& target) const override {
    ++downloads;
    std::copy_n(memory_of(source.storage()), source.byte_size(), target.data());
  }

  static std::byte* memory_of(const Storage& storage) {
    return static_cast<std::vector<std::byte>*>(storage.buffer)->data() + storage.offset;
  }

  mutable int uploads = 0;
  mutable int downloads = 0;
};

// Runs Add and Mul on the mock device, with the CPU's code. Mul is heavy.
class MockProvider final : public Provider {
 public:
  explicit MockProvider(const Provider& cpu) : cpu_(cpu) {}

  std::string_view name() const override { return "Mock"; }
  const Device* device() const override { return &mock; }
  Claim claim(const Node& node) const override {
    return {node.is("Add") || node.is("Mul") ? "" : "it is neither", node.is("Mul")};
  }
  std::unique_ptr<Executable> compile(Graph& part) const override {
    return std::make_unique<Part>(mock, cpu_.compile(part));
  }

  MockDevice mock;

 private:
  class Part final : public Executable {
   public:
    Part(const MockDevice& device, std::unique_ptr<Executable> inner) : device_(device), inner_(std::move(inner)) {}

    void run(std::span<Value> inputs, std::span<Value> outputs, const RunState& state) const override {
      const auto view_of = [](const Tensor& held) {
        return Tensor::borrow(held.type(), held.shape(), MockDevice::memory_of(held.storage()));
      };
      std::vector<Value> views;
      for (Value& input : inputs) views.emplace_back(view_of((input = on_device(input.tensor(), &device_)).tensor()));
      std::vector<Value> results(outputs.size());
      inner_->run(views, results, state);
      for (size_t i = 0; i < outputs.size(); ++i) {
        const Tensor made = device_.allocate(results[i].tensor().type(), results[i].tensor().shape());
        std::copy_n(results[i].tensor().data(), made.byte_size(), view_of(made).data());
        outputs[i] = on_device(made, device_of(outputs[i]));
      }
    }

   private:
    const MockDevice& device_;
    std::unique_ptr<Executable> inner_;
  };

  const Provider& cpu_;
};

struct Outcome {
  std::vector<std::string> nodes;
  int uploads;
  int downloads;
};

// Checks the results against those of the CPU alone.
Outcome run_with_mock(const TestModel& model, LightGroups light_groups) {
  const std::string bytes = model.bytes();
  Registry registry = Registry::built_in();
  const onnx::Model read = onnx::read_model(std::as_bytes(std::span(bytes)));
  check_and_upgrade(*read.graph, registry);
  RewriteCounts rewrites;
  const Optimizer optimizer(registry, {}, rewrites);
  const cpu::CpuProvider cpu(registry, optimizer, Threads());
  const auto provider = std::make_shared<MockProvider>(cpu);

  assign_to_provider(*read.graph, registry, provider, light_groups);
  std::vector<std::string> nodes;
  for (const Node& node : read.graph->nodes) nodes.push_back(node.op_type);
  std::vector<Value> inputs = {pattern({2, 3})};
  const std::vector<Value> expected = model.session().run({{"x", inputs[0]}});
  std::vector<Value> outputs(expected.size());
  cpu.compile(*read.graph)->run(inputs, outputs, {});
  for (size_t i = 0; i < outputs.size(); ++i) EXPECT_EQ(floats_in(outputs[i]), floats_in(expected[i]));
  return {nodes, provider->mock.uploads, provider->mock.downloads};
}

using Names = std::vector<std::string>;

TEST(Provider, ValuesPassBetweenItsPartsOnItsDevice) {
  const TestModel model = TestModel()
                              .input("x")
                              .constant("c", pattern({3}))
                              .node("Add", {"x", "c"}, {"a"})
                              .node("Mul", {"a", "x"}, {"b"})
                              .node("Neg", {"b"}, {"n"})
                              .node("Add", {"n", "a"}, {"y"})
                              .output("y");
  const Outcome outcome = run_with_mock(model, LightGroups::ToCpuIfBesideIt);
  EXPECT_EQ(outcome.nodes, (Names{"Mock#1", "Neg", "Mock#2"}));
  EXPECT_EQ(outcome.uploads, 2);
  EXPECT_EQ(outcome.downloads, 2);
}

TEST(Provider, NodesChangeTheirOrderToMakeFewerParts) {
  const TestModel model = TestModel()
                              .input("x")
                              .node("Mul", {"x", "x"}, {"a"})
                              .node("Neg", {"x"}, {"n"})
                              .node("Mul", {"a", "n"}, {"b"})
                              .node("Shape", {"b"}, {"s"})
                              .node("ConstantOfShape", {"s"}, {"zeros"})
                              .node("Add", {"b", "zeros"}, {"y"})
                              .output("y");
  EXPECT_EQ(run_with_mock(model, LightGroups::ToCpuIfBesideIt).nodes, (Names{"Neg", "Mock#1"}));
}

TEST(Provider, LightNodesBesideTheCpuStayThere) {
  const TestModel model = TestModel()
                              .input("x")
                              .node("Mul", {"x", "x"}, {"a"})
                              .node("Neg", {"a"}, {"n"})
                              .node("Add", {"n", "n"}, {"y"})
                              .output("y");
  EXPECT_EQ(run_with_mock(model, LightGroups::ToCpuIfBesideIt).nodes, (Names{"Mock#1", "Neg", "Add"}));
  EXPECT_EQ(run_with_mock(model, LightGroups::ToDevice).nodes, (Names{"Mock#1", "Neg", "Mock#2"}));
}

TEST(Provider, ASessionTakesAndFillsTensorsOnADevice) {
  const MockDevice device;
  const Session session = TestModel().input("x").node("Neg", {"x"}, {"y"}).output("y").session();
  const Tensor x = on_device(Tensor::of<float>({2}, {1, 2}), &device);
  EXPECT_THROW(x.elements<float>(), Error);
  std::vector<NamedValue> outputs = {{"y", x}};
  session.run_into({{"x", x}}, outputs);
  EXPECT_EQ(floats_in(x.clone()), (std::vector<float>{-1, -2}));
}

}  // namespace
}  // namespace loadstone
