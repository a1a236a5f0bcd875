#include "onnx/model_reader.h"
#include "optimize/upgrade.h"
#include "runtime/cpu/cpu_provider.h"
#include "runtime/partition.h"
#include "runtime/test_model.h"

namespace loadstone {
namespace {

// Its buffers are handles, so the host would read nonsense if it took one for an address.
class MockDevice final : public Device {
 public:
  std::string_view name() const override { return "the mock device"; }

  Storage allocate(size_t bytes) const override {
    const auto memory = std::make_shared<std::vector<std::byte>>(bytes);
    return {this, memory.get(), 0, memory};
  }
  void upload(const std::byte* source, size_t bytes, const Storage& target) const override {
    ++uploads;
    std::copy_n(source, bytes, memory_of(target));
  }
  void download(const Storage& source, size_t bytes, std::byte* target) const override {
    ++downloads;
    std::copy_n(memory_of(source), bytes, target);
  }

  static std::byte* memory_of(const Storage& storage) {
    return static_cast<std::vector<std::byte>*>(storage.buffer)->data() + storage.offset;
  }

  mutable int uploads = 0;
  mutable int downloads = 0;
};

// Runs Add and Mul on the mock device, with the CPU's code.
class MockProvider final : public Provider {
 public:
  explicit MockProvider(const Provider& cpu) : cpu_(cpu) {}

  std::string_view name() const override { return "Mock"; }
  const Device* device() const override { return &mock; }
  bool can_run(const Node& node) const override { return node.is("Add") || node.is("Mul"); }
  std::unique_ptr<Executable> compile(Graph& part) const override {
    return std::make_unique<Part>(mock, cpu_.compile(part));
  }

  MockDevice mock;

 private:
  class Part final : public Executable {
   public:
    Part(const MockDevice& device, std::unique_ptr<Executable> inner) : device_(device), inner_(std::move(inner)) {}

    void run(std::span<Value> inputs, std::span<Value> outputs, const RunState& state) const override {
      std::vector<Value> views;
      for (const Value& input : inputs) {
        ASSERT_EQ(input.tensor().storage().device, &device_);
        views.emplace_back(Tensor::borrow(input.tensor().type(), input.tensor().shape(),
                                          MockDevice::memory_of(input.tensor().storage())));
      }
      inner_->run(views, outputs, state);
      for (Value& output : outputs) {
        Storage storage = device_.allocate(output.tensor().byte_size());
        std::copy_n(output.tensor().data(), output.tensor().byte_size(), MockDevice::memory_of(storage));
        output.tensor().storage() = storage;
      }
    }

   private:
    const MockDevice& device_;
    std::unique_ptr<Executable> inner_;
  };

  const Provider& cpu_;
};

TEST(Provider, RunsItsPartsOnItsDeviceAndTheCpuTakesTheRest) {
  const TestModel model = TestModel()
                              .input("x")
                              .constant("c", pattern({3}))
                              .node("Add", {"x", "c"}, {"a"})
                              .node("Mul", {"a", "x"}, {"b"})
                              .node("Neg", {"b"}, {"n"})
                              .node("Add", {"n", "c"}, {"y"})
                              .output("y")
                              .output("a");
  const std::string bytes = model.bytes();
  Registry registry = Registry::built_in();
  const onnx::Model read = onnx::read_model(std::as_bytes(std::span(bytes)));
  check_and_upgrade(*read.graph, registry);
  RewriteCounts rewrites;
  const Optimizer optimizer(registry, {}, rewrites);
  const cpu::CpuProvider cpu(registry, optimizer, Threads());
  const auto provider = std::make_shared<MockProvider>(cpu);

  assign_to_provider(*read.graph, provider, registry);
  std::vector<std::string> left;
  for (const Node& node : read.graph->nodes) left.push_back(node.op_type);
  EXPECT_EQ(left, (std::vector<std::string>{"Mock#1", "Neg", "Mock#2"}));

  std::vector<Value> inputs = {pattern({2, 3})};
  const std::vector<Value> expected = model.session().run({{"x", inputs[0]}});
  std::vector<Value> outputs(2);
  cpu.compile(*read.graph)->run(inputs, outputs, {});
  EXPECT_EQ(floats_in(outputs[0]), floats_in(expected[0]));
  EXPECT_EQ(floats_in(outputs[1]), floats_in(expected[1]));
  EXPECT_EQ(provider->mock.uploads, 2);
  EXPECT_EQ(provider->mock.downloads, 3);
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
