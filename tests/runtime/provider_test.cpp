#include "runtime/mock_provider.h"
#include "runtime/test_model.h"

namespace loadstone {
namespace {

using mock::MockProvider;
using Names = std::vector<std::string>;

// "Fused" takes Mul and Add after the fusions. "Written" takes its nodes as the file has them.
class Providers : public testing::Test {
 protected:
  Providers() {
    registry.add(mock::definition_of(fused));
    registry.add(mock::definition_of(written));
  }

  Session open(const TestModel& model, const Names& providers, const ProviderOptions& given = {}) {
    SessionOptions options = {.providers = providers, .provider_options = {{providers[0], given}}};
    options.provider_registry = &registry;
    return model.session(options);
  }

  // Each node's operator, and who runs it.
  static Names placement_of(const Session& session) {
    Names names;
    for (const NodePlacement& node : session.placement().nodes)
      names.push_back(node.op_type + (node.provider.empty() ? "" : " on " + node.provider));
    std::ranges::sort(names);
    return names;
  }

  static void expect_cpu_results(const Session& session, const TestModel& model) {
    const std::vector<NamedValue> inputs = {{"x", pattern({2, 3})}};
    const std::vector<Value> expected = model.session().run(inputs);
    const std::vector<Value> results = session.run(inputs);
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(floats_in(results[i]), floats_in(expected[i]));
  }

  static std::string error_of(FunctionRef<void()> call) {
    try {
      call();
    } catch (const Error& error) {
      return error.what();
    }
    return "no error";
  }

  std::shared_ptr<MockProvider> fused = std::make_shared<MockProvider>("Fused", "Mul", "Add");
  std::shared_ptr<MockProvider> written =
      std::make_shared<MockProvider>("Written", "BiasGelu|Twice|Abs|Mul", "Identity", Provider::GraphForm::AsWritten);
  ProviderRegistry registry;
};

TEST_F(Providers, ValuesPassBetweenItsPartitionsOnItsDevice) {
  const TestModel model = TestModel()
                              .input("x")
                              .constant("c", pattern({3}))
                              .node("Add", {"x", "c"}, {"a"})
                              .node("Mul", {"a", "x"}, {"b"})
                              .node("Neg", {"b"}, {"n"})
                              .node("Add", {"n", "a"}, {"y"})
                              .output("y");
  const Session session = open(model, {"Fused"});
  expect_cpu_results(session, model);
  EXPECT_EQ(session.placement().parts, 2);
  EXPECT_EQ(fused->memory->uploads, 2);
  EXPECT_EQ(fused->memory->downloads, 2);
}

TEST_F(Providers, NodesChangeTheirOrderToMakeFewerPartitions) {
  const TestModel model = TestModel()
                              .input("x")
                              .node("Mul", {"x", "x"}, {"a"})
                              .node("Neg", {"x"}, {"n"})
                              .node("Mul", {"a", "n"}, {"b"})
                              .node("Shape", {"b"}, {"s"})
                              .node("ConstantOfShape", {"s"}, {"zeros"})
                              .node("Add", {"b", "zeros"}, {"y"})
                              .output("y");
  const Session session = open(model, {"Fused"});
  expect_cpu_results(session, model);
  EXPECT_EQ(session.operator_counts(), (std::map<std::string, int64_t>{{"Neg", 1}, {"loadstone.Fused#1", 1}}));
}

TEST_F(Providers, LightNodesBesideTheCpuStayThere) {
  const TestModel model = TestModel()
                              .input("x")
                              .node("Mul", {"x", "x"}, {"a"})
                              .node("Neg", {"a"}, {"n"})
                              .node("Add", {"n", "n"}, {"y"})
                              .output("y");
  EXPECT_EQ(placement_of(open(model, {"Fused"})), (Names{"Add", "Mul on Fused", "Neg"}));
  EXPECT_EQ(placement_of(open(model, {"Fused"}, {{"place_all", "1"}})), (Names{"Add on Fused", "Mul on Fused", "Neg"}));
}

TEST_F(Providers, EachNodeGoesToTheFirstThatCanRunIt) {
  const TestModel model = TestModel()
                              .input("x", {"n", "3"})
                              .node("Mul", {"x", "x"}, {"a"})
                              .node("Neg", {"a"}, {"n"})
                              .node("Abs", {"n"}, {"y"})
                              .output("y");
  const Session session = open(model, {"Fused", "Written"});
  expect_cpu_results(session, model);
  EXPECT_EQ(session.providers(), (Names{"Fused", "Written", "CPUExecutionProvider"}));
  EXPECT_EQ(placement_of(session), (Names{"Abs on Written", "Mul on Fused", "Neg"}));

  const Session reversed = open(model, {"written", "fused"});
  expect_cpu_results(reversed, model);
  EXPECT_EQ(reversed.providers(), (Names{"Written", "CPUExecutionProvider"}));
  EXPECT_EQ(placement_of(reversed), (Names{"Abs on Written", "Mul on Written", "Neg"}));
}

TEST_F(Providers, ThreeOfThemShareParallelBranches) {
  const auto third = std::make_shared<MockProvider>("Third", "Sub", "");
  registry.add(mock::definition_of(third));
  TestModel model = TestModel().input("x", {"n", "3"});
  for (const std::string branch : {"p", "q"}) {
    model.node("Sub", {"x", "x"}, {branch + "0"})
        .node("Mul", {branch + "0", "x"}, {branch + "1"})
        .node("Sub", {branch + "1", "x"}, {branch + "2"})
        .node("Neg", {branch + "2"}, {branch + "3"})
        .output(branch + "3");
  }
  model.node("Abs", {"x"}, {"r"}).output("r");
  const Session session = open(model, {"Fused", "Third", "Written"});
  expect_cpu_results(session, model);
  EXPECT_EQ(session.providers().size(), 4U);
  EXPECT_EQ(session.placement().parts, 4);
}

// The CPU's operator would be written out as an Add and a Gelu, which then fuse with their neighbours.
TEST_F(Providers, OneSeesTheNodesAsWrittenWithTheirTypes) {
  const TestModel model = TestModel()
                              .input("x", {"batch", "3"})
                              .constant("c", pattern({3}))
                              .node("com.microsoft.BiasGelu", {"x", "c"}, {"g"})
                              .node("Identity", {"g"}, {"i"})
                              .declare("i", {"batch", "width"})
                              .node("Neg", {"i"}, {"y"})
                              .output("y");
  expect_cpu_results(open(model, {"Written"}), model);
  EXPECT_EQ(written->seen,
            (Names{"BiasGelu: float32 of rank 2", "Identity: float32 of rank 2, declared float32[batch,width]"}));
}

TEST_F(Providers, AModelRunsAcrossTwoDevicesAndTheCpuOnTheCallersStream) {
  const TestModel model = TestModel()
                              .input("x", {"n"})
                              .node("mock.Twice", {"x"}, {"a"})
                              .declare("a", {"n"})
                              .node("Neg", {"a"}, {"b"})
                              .node("Mul", {"b", "b"}, {"c"})
                              .node("mock.Twice", {"c"}, {"y"})
                              .output("y");
  const Session session = open(model, {"Fused", "Written"});
  EXPECT_EQ(placement_of(session), (Names{"Mul on Fused", "Neg", "mock.Twice on Written", "mock.Twice on Written"}));

  // The input is itself the result of work that is still pending.
  const Device& device = *written->memory;
  const std::unique_ptr<Stream> stream = device.make_stream();
  const Tensor x = device.allocate(ElementType::Float32, {3});
  stream->copy(on_device(Tensor::of<float>({3}, {1, 2, 3}), &device), x);
  std::vector<NamedValue> outputs = {{"y", device.allocate(ElementType::Float32, {3})}};
  session.run_into({{"x", x}}, outputs, {.stream = stream.get()});

  EXPECT_EQ(dynamic_cast<mock::LazyStream&>(*stream).pending(), 1U);
  EXPECT_EQ(written->memory->downloads, 1);
  const std::unique_ptr<Stream> other = device.make_stream();
  other->wait_for(*stream->record());
  other->synchronize();
  EXPECT_EQ(floats_in(outputs[0].value.tensor().clone()), (std::vector<float>{8, 32, 72}));

  EXPECT_EQ(floats_in(session.run({{"x", x}}, {}, {.stream = stream.get()})[0]), (std::vector<float>{8, 32, 72}));
}

TEST_F(Providers, AnOutputBoundToADeviceNeverPassesThroughTheHost) {
  const Session session = open(TestModel().input("x", {"n"}).node("Abs", {"x"}, {"y"}).output("y"), {"Written"});
  const Tensor x = on_device(Tensor::of<float>({2}, {-1, 2}), written->memory.get());
  const std::unique_ptr<Stream> stream = written->memory->make_stream();
  Binding binding(session);
  binding.bind_input("x", x);
  binding.bind_output("y", x);
  binding.run({.stream = stream.get()});
  binding.bind_output_to_device("y");
  binding.run({.stream = stream.get()});
  EXPECT_EQ(written->memory->uploads + written->memory->downloads, 1);
  EXPECT_EQ(floats_in(copy_to(binding.outputs()[0].value.tensor(), nullptr, stream.get())), (std::vector<float>{1, 2}));
  EXPECT_EQ(floats_in(x.clone()), (std::vector<float>{1, 2}));
}

TEST_F(Providers, AWrongDeclarationIsAnErrorAndMisleadsNoRewrite) {
  const TestModel model =
      TestModel().input("x").node("mock.Twice", {"x"}, {"a"}).declare("a", {"n"}).node("Neg", {"a"}, {"y"}).output("y");
  const Session session = open(model, {"Written"});
  EXPECT_PRED2(matches, error_of([&] { session.run({{"x", pattern({2, 3})}}); }),
               "*Written made \"a\" as float32[2,3], but by the model it is float32 of rank 1*");
  EXPECT_PRED2(matches, error_of([&] { open(model, {"Fused"}); }), "*does not have: mock.Twice*");
}

TEST_F(Providers, WhatIsWrongIsNamed) {
  const TestModel model = TestModel().input("x").node("Mul", {"x", "x"}, {"y"}).output("y");
  EXPECT_PRED2(matches, error_of([&] { open(model, {"Fussed"}); }), "\"Fussed\" is not the name of an*");
  EXPECT_PRED2(matches, error_of([&] { open(model, {"Fused"}, {{"color", "red"}}); }),
               "FusedExecutionProvider has no option \"color\". It takes*colour*");

  const Session session = open(model, {"Fused"}, {{"colour", "red"}});
  const Tensor elsewhere = on_device(pattern({2}), written->memory.get());
  const auto names_both = [](const std::string& what) {
    return "*" + what + " is on \"Written's device\", but the session runs on another device: \"Fused's device\"*";
  };
  EXPECT_PRED2(matches, error_of([&] { session.run({{"x", elsewhere}}); }), names_both("input \"x\""));
  std::vector<NamedValue> outputs = {{"y", elsewhere}};
  EXPECT_PRED2(matches, error_of([&] { session.run_into({{"x", pattern({2})}}, outputs); }),
               names_both("output \"y\""));
  const std::unique_ptr<Stream> stream = written->memory->make_stream();
  EXPECT_PRED2(matches, error_of([&] { session.run({{"x", pattern({2})}}, {}, {.stream = stream.get()}); }),
               names_both("the stream"));
}

TEST_F(Providers, ASessionOnTheCpuTakesAndFillsTensorsOnAnyDevice) {
  const Session session = TestModel().input("x").node("Neg", {"x"}, {"y"}).output("y").session();
  const Tensor x = on_device(Tensor::of<float>({2}, {1, 2}), fused->memory.get());
  EXPECT_THROW(x.elements<float>(), Error);
  std::vector<NamedValue> outputs = {{"y", x}};
  session.run_into({{"x", x}}, outputs);
  EXPECT_EQ(floats_in(x.clone()), (std::vector<float>{-1, -2}));
}

}  // namespace
}  // namespace loadstone
