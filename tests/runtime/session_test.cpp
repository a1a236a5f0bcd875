#include <array>
#include <mutex>
#include <random>
#include <thread>

#include "base/platform/float_mode.h"
#include "runtime/test_model.h"

namespace loadstone {
namespace {

using Floats = std::vector<float>;

// y = relu(x w) w
TestModel two_layers() {
  return TestModel()
      .input("x")
      .constant("w", pattern({96, 96}))
      .node("MatMul", {"x", "w"}, {"a"})
      .node("Relu", {"a"}, {"b"})
      .node("MatMul", {"b", "w"}, {"y"})
      .output("y");
}

TEST(Session, ManyThreadsRunOneSessionAtChangingShapes) {
  const Session session = two_layers().session({.threads = 3});
  const Session plain = two_layers().session({.threads = 1, .optimization = OptimizationLevel::None});
  std::vector<std::thread> callers;
  for (int caller = 0; caller < 8; ++caller) {
    callers.emplace_back([&, caller] {
      for (int64_t run = 0; run < 40; ++run) {
        const Tensor x = pattern({1 + (run * 13 + caller) % 70, 96});
        EXPECT_EQ(floats_in(session.run({{"x", x}})[0]), floats_in(plain.run({{"x", x}})[0]));
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
}

// Each thread makes sessions, puts them where the others find them, and runs, cancels or drops what it finds there.
TEST(Session, SixteenThreadsCreateRunCancelAndRelease) {
  struct Place {
    std::mutex mutex;
    std::optional<Session> session;
    std::atomic<bool> cancel = false;
  };
  std::array<Place, 4> places;
  const TestModel model = two_layers();
  const Tensor x = pattern({64, 96});
  const Floats expected = floats_in(model.session().run({{"x", x}})[0]);
  const std::shared_ptr<ThreadPool> pool = make_thread_pool(3);
  const int64_t memory_before = memory_statistics().in_use;
  std::atomic<int> finished = 0;
  std::atomic<int> cancelled = 0;

  const auto act = [&](Place& place, uint32_t choice) {
    if (choice == 0) return place.cancel.store(!place.cancel);
    std::optional<Session> session;
    if (choice < 3) {
      session = model.session({.threads = 2,
                               .thread_pool = choice == 1 ? pool : nullptr,
                               .memory_limit = choice == 1 ? 0 : size_t{1} << 30,
                               .cancel = &place.cancel});
    }
    std::unique_lock lock(place.mutex);
    if (choice < 4) return place.session.swap(session);
    session = place.session;
    lock.unlock();
    if (!session) return;
    EXPECT_EQ(floats_in(session->run({{"x", x}}, {}, {.cancel = &place.cancel})[0]), expected);
    ++finished;
  };
  std::vector<std::thread> threads;
  for (uint32_t number = 1; number <= 16; ++number) {
    threads.emplace_back([&, number] {
      std::mt19937 random(number);
      for (int step = 0; step < 150; ++step) {
        try {
          Place& place = places[random() % places.size()];
          act(place, random() % 10);
        } catch (const Error& error) {
          EXPECT_NE(std::string_view(error.what()).find("cancelled"), std::string_view::npos) << error.what();
          ++cancelled;
        }
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (Place& place : places) place.session.reset();
  EXPECT_GT(finished, 0);
  EXPECT_GT(cancelled, 0);
  EXPECT_EQ(memory_statistics().in_use, memory_before);
}

TEST(Session, AResultsMemoryIsReusedOnlyOnceItIsReleased) {
  std::optional<Session> session = TestModel().input("x").node("Neg", {"x"}, {"y"}).output("y").session();
  std::vector<Value> kept;
  // More than a workspace keeps track of, and of sizes that grow and shrink.
  for (int64_t run = 0; run < 1500; ++run) {
    const Value result =
        session->run({{"x", Tensor::of<float>({100 + run % 40}, Floats(100 + run % 40, static_cast<float>(run)))}})[0];
    if (run % 2 == 0) kept.push_back(result);
  }
  const std::vector<NamedValue> inputs = {{"x", pattern({5000})}};
  session->run(inputs);
  const int64_t allocations = memory_statistics().allocations;
  for (int run = 0; run < 5; ++run) session->run(inputs);
  EXPECT_EQ(memory_statistics().allocations, allocations);
  session.reset();
  for (size_t i = 0; i < kept.size(); ++i)
    ASSERT_EQ(floats_in(kept[i]), Floats(100 + 2 * i % 40, -2 * static_cast<float>(i)));
}

TEST(Session, ResultsMayBeReleasedOnOtherThreads) {
  const Session session = two_layers().session({.threads = 1});
  const std::vector<NamedValue> inputs = {{"x", pattern({3, 96})}};
  const Floats expected = floats_in(session.run(inputs)[0]);
  std::vector<std::thread> readers;
  for (int run = 0; run < 50; ++run) {
    readers.emplace_back([&, result = std::move(session.run(inputs)[0])]() mutable {
      EXPECT_EQ(floats_in(std::exchange(result, {})), expected);
    });
  }
  for (std::thread& reader : readers) reader.join();
}

TEST(Session, SessionsShareAPool) {
  const SessionOptions options = {.threads = 1, .thread_pool = make_thread_pool(3)};
  const Session first = two_layers().session(options);
  const Session second = two_layers().session(options);
  EXPECT_EQ(first.thread_count(), 3);
  const Tensor x = pattern({200, 96});
  EXPECT_EQ(floats_in(first.run({{"x", x}})[0]), floats_in(second.run({{"x", x}})[0]));
}

TEST(Session, ResultsShareNoMemoryWithInputsConstantsOrEachOther) {
  const Session session = TestModel()
                              .input("x")
                              .constant("c", pattern({2}))
                              .node("Flatten", {"x"}, {"view"})
                              .node("Neg", {"x"}, {"n"})
                              .node("Identity", {"n"}, {"again"})
                              .output("x")
                              .output("c")
                              .output("view")
                              .output("n")
                              .output("again")
                              .session();
  const Tensor x = Tensor::of<float>({2}, {1, 2});
  for (int run = 0; run < 2; ++run) {
    std::vector<Value> results = session.run({{"x", x}});
    const std::vector<Floats> expected = {{1, 2}, {-3, 2}, {1, 2}, {-1, -2}, {-1, -2}};
    for (size_t i = 0; i < results.size(); ++i) {
      EXPECT_EQ(floats_in(results[i]), expected[i]) << "output " << i;
      std::ranges::fill(results[i].tensor().elements<float>(), 99);
    }
  }
}

TEST(Session, WritesIntoTheCallersBuffersEvenIfTheyHeldJunkOrAreInputs) {
  const Session empty_product =
      TestModel().input("a").input("b").node("MatMul", {"a", "b"}, {"y"}).output("y").session();
  Floats buffer(16, 7);
  std::vector<NamedValue> outputs = {{"y", Tensor::borrow(ElementType::Float32, {4, 4}, buffer.data())}};
  empty_product.run_into({{"a", pattern({4, 0})}, {"b", pattern({0, 4})}}, outputs);
  EXPECT_EQ(buffer, Floats(16, 0));

  const Session square = TestModel().input("x").node("MatMul", {"x", "x"}, {"y"}).output("y").output("x").session();
  const Tensor state = Tensor::of<float>({2, 2}, {1, 2, 3, 4});
  outputs = {{"y", state}, {"x", {}}};
  square.run_into({{"x", state}}, outputs);
  EXPECT_EQ(floats_in(state), (Floats{7, 10, 15, 22}));
  EXPECT_EQ(floats_in(outputs[1].value), (Floats{1, 2, 3, 4}));

  outputs = {{"y", pattern({3})}};
  EXPECT_THROW(square.run_into({{"x", state}}, outputs), Error);
}

TEST(Session, TakesAnUnalignedOutputButNotOneWithoutMemory) {
  const Session session = TestModel().input("x").node("Neg", {"x"}, {"y"}).output("y").session();
  const std::vector<NamedValue> inputs = {{"x", pattern({2})}};
  alignas(float) std::array<std::byte, 9> buffer{};
  std::vector<NamedValue> outputs = {{"y", Tensor::borrow(ElementType::Float32, {2}, &buffer[1])}};
  session.run_into(inputs, outputs);
  EXPECT_EQ(floats_in(outputs[0].value.tensor().clone()), (Floats{3, -2}));
  outputs = {{"y", Tensor::borrow(ElementType::Float32, {2}, nullptr)}};
  EXPECT_THROW(session.run_into(inputs, outputs), Error);
}

TEST(Session, WithACapKeepsNothingBetweenRuns) {
  const TestModel model = TestModel().input("x").input("shape").node("Reshape", {"x", "shape"}, {"y"}).output("y");
  const Session session = model.session({.memory_limit = 1000});
  const std::vector<NamedValue> inputs = {{"x", pattern({6})}, {"shape", Tensor::of<int64_t>({2}, {2, 3})}};
  const int64_t before = memory_statistics().in_use;
  session.run(inputs);
  EXPECT_EQ(memory_statistics().in_use, before);
}

TEST(Session, StaysUsableAfterACancelledOrFailedRun) {
  const Session session = two_layers().session();
  const Tensor x = pattern({5, 96});
  const Floats expected = floats_in(session.run({{"x", x}})[0]);
  const std::atomic<bool> cancel = true;
  EXPECT_THROW(session.run({{"x", x}}, {}, {.cancel = &cancel}), Error);
  EXPECT_THROW(session.run({{"x", pattern({5, 95})}}), Error);
  EXPECT_EQ(floats_in(session.run({{"x", x}})[0]), expected);
}

TEST(Session, FlushesDenormalsOnlyDuringARunAndOnlyIfAsked) {
  const TestModel model = TestModel().input("x").node("Mul", {"x", "x"}, {"y"}).output("y");
  const Tensor x = Tensor::of<float>({}, {1e-20F});
  EXPECT_EQ(floats_in(model.session({.flush_denormals = true}).run({{"x", x}})[0])[0], 0);
  EXPECT_FALSE(platform::DenormalMode::flushing());
  EXPECT_GT(floats_in(model.session().run({{"x", x}})[0])[0], 0);
}

}  // namespace
}  // namespace loadstone
