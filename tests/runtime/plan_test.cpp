#include <random>

#include "onnx/model_reader.h"
#include "optimize/upgrade.h"
#include "runtime/cpu/plan.h"
#include "runtime/test_model.h"

namespace loadstone {
namespace {

using Names = std::vector<std::string>;

// What happened in one run.
Names steps_of(const Session& session, const std::vector<NamedValue>& inputs) {
  Profile profile;
  session.run(inputs, {}, {.profile = &profile});
  Names steps;
  for (const Profile::Event& event : profile.events) steps.push_back(event.op_type);
  return steps;
}

TEST(Plan, IsKeptForRecentShapesAndDoesTheShapeArithmetic) {
  const Session session = TestModel()
                              .input("x")
                              .constant("minus_one", Tensor::of<int64_t>({1}, {-1}))
                              .node("Shape", {"x"}, {"last"}, {{"start", -1}})
                              .node("Concat", {"last", "minus_one"}, {"shape"}, {{"axis", 0}})
                              .node("Reshape", {"x", "shape"}, {"view"})
                              .node("Neg", {"view"}, {"y"})
                              .output("y")
                              .session();
  for (const int64_t size : {2, 3, 4})
    EXPECT_EQ(steps_of(session, {{"x", pattern({5, size})}}), (Names{"(planning)", "Neg"}));
  for (const int64_t size : {2, 3, 4}) EXPECT_EQ(steps_of(session, {{"x", pattern({5, size})}}), Names{"Neg"});
}

TEST(Plan, FollowsTheElementsOfAnInputThatGivesAShape) {
  const Session session = TestModel()
                              .input("x")
                              .input("half")
                              .node("Add", {"half", "half"}, {"shape"})
                              .node("Reshape", {"x", "shape"}, {"y"})
                              .output("y")
                              .session();
  for (const int64_t rows : {1, 3, 1}) {
    const Tensor half = Tensor::of<int64_t>({2}, {rows, 3 / rows});
    EXPECT_EQ(session.run({{"x", pattern({12})}, {"half", half}})[0].tensor().shape(), (Shape{2 * rows, 6 / rows}));
  }
}

TEST(Plan, SplitAndConcatOnChannelsCopyNothing) {
  const TestModel model = TestModel()
                              .input("x")
                              .constant("w", pattern({4, 4, 1, 1}))
                              .constant("v", pattern({3, 2, 1, 1}))
                              .constant("u", pattern({1, 6, 1, 1}))
                              .node("Conv", {"x", "w"}, {"wide"})
                              .node("Split", {"wide"}, {"left", "right"}, {{"axis", 1}, {"num_outputs", 2}})
                              .node("Conv", {"left", "v"}, {"a"})
                              .node("Conv", {"right", "v"}, {"b"})
                              .node("Concat", {"a", "b"}, {"joined"}, {{"axis", 1}})
                              .node("Conv", {"joined", "u"}, {"y"})
                              .output("y");
  const std::vector<NamedValue> inputs = {{"x", pattern({2, 4, 3, 5})}};
  EXPECT_EQ(steps_of(model.session(), inputs), (Names{"(planning)", "Transpose", "Conv", "Conv", "Conv", "Conv"}));
  EXPECT_EQ(floats_in(model.session().run(inputs)[0]),
            floats_in(model.session({.optimization = OptimizationLevel::None}).run(inputs)[0]));
}

TEST(Plan, ElementwiseNodesReadSlicesAndFillConcatsWhereTheyLie) {
  const TestModel model = TestModel()
                              .input("x")
                              .constant("one", Tensor::of<int64_t>({1}, {1}))
                              .constant("four", Tensor::of<int64_t>({1}, {4}))
                              .node("Slice", {"x", "one", "four", "one"}, {"part"})
                              .node("Relu", {"part"}, {"a"})
                              .node("Add", {"part", "a"}, {"b"})
                              .node("Concat", {"a", "b"}, {"y"}, {{"axis", 1}})
                              .output("y");
  const std::vector<NamedValue> inputs = {{"x", Tensor::of<float>({2, 5}, {9, 1, -2, 3, 9, 9, -4, 5, 6, 9})}};
  EXPECT_EQ(steps_of(model.session(), inputs), (Names{"(planning)", "Relu", "Add"}));
  EXPECT_EQ(floats_in(model.session().run(inputs)[0]), (std::vector<float>{1, 0, 3, 2, -2, 6, 0, 5, 6, -4, 10, 12}));
}

std::unique_ptr<Graph> graph_of(const std::string& bytes, const Registry& registry) {
  onnx::Model model = onnx::read_model(std::as_bytes(std::span(bytes)));
  check_and_upgrade(*model.graph, registry);
  return std::move(model.graph);
}

TEST(Plan, AChainOfElementwiseNodesNeedsOneBuffer) {
  TestModel model = TestModel().input("0").output("20");
  for (int i = 0; i < 20; ++i) model.node("Neg", {std::to_string(i)}, {std::to_string(i + 1)});
  const Registry registry = Registry::built_in();
  const std::string bytes = model.bytes();
  const auto program = cpu::compile_program(*graph_of(bytes, registry), registry, Threads());
  std::vector<Value> slots = program->initial_slots;
  slots[program->inputs[0]] = pattern({1024});
  cpu::Plan plan(std::get<cpu::PlannedStage>(program->stages.at(0).work));
  plan.make(slots, Threads());
  EXPECT_EQ(plan.arena_bytes(), 1024 * sizeof(float));
}

TEST(Packing, NodesThatShareAWeightShareItsPackedFormAndReleaseTheSource) {
  const Registry registry = Registry::built_in();
  const std::string bytes = TestModel()
                                .input("x")
                                .constant("w", pattern({8, 8}))
                                .node("MatMul", {"x", "w"}, {"a"})
                                .node("MatMul", {"a", "w"}, {"y"})
                                .output("y")
                                .bytes();
  const std::unique_ptr<Graph> graph = graph_of(bytes, registry);
  ConstantHandle weight = graph->nodes.front().inputs[1]->constant;
  const auto program = cpu::compile_program(*graph, registry, Threads());
  EXPECT_EQ(weight.use_count(), 1);
  EXPECT_EQ(weight->packed_form("matrix").storage().owner.use_count(), 3);
}

TEST(MemoryPlan, BuffersThatAreAliveTogetherNeverOverlap) {
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<BufferLifetime> buffers(40);
    for (BufferLifetime& buffer : buffers) {
      const auto first = static_cast<int>(generator() % 30);
      buffer = {first, first + static_cast<int>(generator() % 6), generator() % 1000};
    }
    const size_t total = plan_memory(buffers, 64);
    for (const BufferLifetime& a : buffers) {
      ASSERT_TRUE(a.offset % 64 == 0 && a.offset + a.bytes <= total);
      for (const BufferLifetime& b : buffers) {
        const bool together = &a != &b && a.first_step <= b.last_step && b.first_step <= a.last_step;
        ASSERT_FALSE(together && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes);
      }
    }
  }
}

TEST(MemoryPlan, AGreatManyLiveBuffersTakeLinearTime) {
  constexpr int kCount = 300'000;
  std::vector<BufferLifetime> buffers;
  for (int step = 0; step < kCount; ++step) buffers.push_back({step, kCount, 64});
  buffers.push_back({kCount + 1, kCount + 1, 64});
  EXPECT_EQ(plan_memory(buffers, 64), size_t{64} * kCount);
  for (size_t i = 0; i < kCount; ++i) ASSERT_EQ(buffers[i].offset, 64 * i);
  EXPECT_EQ(buffers.back().offset, 0U);
}

TEST(MemoryPlan, ASizeThatWouldWrapAroundIsRefused) {
  std::vector<BufferLifetime> buffers = {{0, 0, SIZE_MAX}};
  EXPECT_THROW(plan_memory(buffers, 64), Error);
}

}  // namespace
}  // namespace loadstone
