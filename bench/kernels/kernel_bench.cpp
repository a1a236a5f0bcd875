// Prints each hot kernel's share of one core's measured peak, as a Markdown table: kernel_bench [PART OF A NAME]
//
// A kernel and the loop that measures its peak take turns, so that both see the same clock, and each keeps its best
// time.
#include <array>
#include <chrono>
#include <functional>
#include <iostream>
#include <random>

#include "base/format.h"
#include "base/platform/float_mode.h"
#include "kernels/attention.h"
#include "kernels/code_product.h"
#include "kernels/convolution.h"
#include "kernels/dispatch.h"
#include "kernels/integer_product.h"
#include "peaks.h"

namespace loadstone::bench {
namespace {

using namespace kernels;

// Well beyond any last-level cache that one core can fill.
constexpr int64_t kFloatsInMemory = int64_t{64} << 20;

Tensor random_floats(int64_t count) {
  Tensor tensor(ElementType::Float32, {count});
  std::minstd_rand generator(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat.
  constexpr int64_t kPeriod = 10007;
  auto* values = tensor.data<float>();
  for (int64_t i = 0; i < std::min(count, kPeriod); ++i) values[i] = static_cast<float>(generator() % 2001) / 1000 - 1;
  for (int64_t i = kPeriod; i < count; i += kPeriod) std::copy_n(values, std::min(kPeriod, count - i), values + i);
  return tensor;
}

class Table {
 public:
  explicit Table(std::string_view filter) : filter_(filter) {}

  void multiply_adds(const std::string& name, int64_t count, const std::function<void()>& kernel) const {
    print(name, "GFLOP/s", 2, count, kernel, [] { return multiply_floats(table().name); });
  }

  // Where there is no dot product, the peak is that of floats.
  void byte_multiply_adds(const std::string& name, int64_t count, const std::function<void()>& kernel) const {
    print(name, "GOP/s", 2, count, kernel, [] {
      const double done = multiply_bytes(integer_table().name);
      return done > 0 ? done : multiply_floats(table().name);
    });
  }

  // For a kernel that reads `memory` once.
  void bytes_read(const std::string& name, std::span<const std::byte> memory,
                  const std::function<void()>& kernel) const {
    print(name, "GB/s", 1, std::ssize(memory), kernel, [&] { return read_memory(memory); });
  }

 private:
  void print(const std::string& name, std::string_view unit, double factor, int64_t amount,
             const std::function<void()>& kernel, const std::function<double()>& limit) const {
    if (name.find(filter_) == std::string::npos) return;
    using Clock = std::chrono::steady_clock;
    const auto rate_of = [&](const std::function<double()>& work) {
      const Clock::time_point start = Clock::now();
      const double done = work();
      return factor * done / std::chrono::duration<double, std::nano>(Clock::now() - start).count();
    };
    double rate = 0;
    double peak = 0;
    const Clock::time_point end = Clock::now() + std::chrono::seconds(1);
    for (int turn = 0; turn < 10 || Clock::now() < end; ++turn) {
      peak = std::max(peak, rate_of(limit));
      rate = std::max(rate, rate_of([&] { return kernel(), static_cast<double>(amount); }));
    }
    std::cout << message("| {} | {:.1f} {} | {:.1f} | {:.0f}% |\n", name, rate, unit, peak, 100 * rate / peak);
  }

  std::string_view filter_;
};

void time_product(const Table& results, int64_t rows, int64_t depth, int64_t columns,
                  Unary activation = Unary::Identity) {
  const Tensor left = random_floats(rows * depth);
  const Tensor right = random_floats(packed_size(table(), depth, columns));
  Tensor output = random_floats(rows * columns);
  const RowLevel level = {rows, depth};
  const auto run = [&] {
    multiply(table(), Threads(),
             {left.data<float>(),
              {&level, 1},
              {},
              depth,
              right.data<float>(),
              columns,
              output.data<float>(),
              columns,
              {.activation = {activation}}});
  };
  const std::string name =
      message("MatMul {}x{}x{}{}", rows, depth, columns, activation == Unary::Gelu ? " and Gelu" : "");
  rows == 1 ? results.bytes_read(name, {right.data(), right.byte_size()}, run)
            : results.multiply_adds(name, rows * depth * columns, run);
}

void time_byte_product(const Table& results, int64_t rows, int64_t depth, int64_t columns) {
  const IntegerLayout layout = {1, depth, columns};
  const Tensor left = random_floats(rows * depth / 4);
  const Tensor weights = random_floats(depth * columns / 4);
  Tensor right(ElementType::Uint8, {packed_bytes(integer_table(), layout)});
  pack(integer_table(), Threads(), layout, {weights.data(), true, columns, 1}, right.data());
  const Tensor steps = random_floats(columns);
  Tensor output(ElementType::Uint8, {rows * columns});
  const RowLevel level = {rows, depth};
  const int64_t segment = 0;
  const IntegerEpilogue epilogue = {.result = IntegerEpilogue::Result::Byte,
                                    .offsets = steps.data<int32_t>(),
                                    .scales = steps.data<float>(),
                                    .bias = steps.data<float>()};
  results.byte_multiply_adds(message("int8 MatMul {}x{}x{}", rows, depth, columns), rows * depth * columns, [&] {
    multiply(integer_table(), Threads(),
             {left.data<uint8_t>(), {&level, 1}, &segment, layout, right.data(), output.data(), columns, epilogue});
  });
}

void time_code_product(const Table& results, int64_t rows, int64_t depth, int64_t columns, bool may_round) {
  constexpr int64_t kBlock = 32;
  const Tensor left = random_floats(rows * depth);
  const Tensor weights = random_floats(depth * columns / 8 + depth * columns / kBlock);
  Tensor output = random_floats(rows * columns);
  const CodePanel panel = {weights.data<uint32_t>(), 4, kBlock, weights.data<float>() + depth * columns / 8};
  const CodeProduct product = {left.data<float>(),   rows,     depth, panel, depth / kBlock, columns, nullptr,
                               output.data<float>(), may_round};
  Tensor scratch = random_floats(code_product_scratch_size(table(), product, 1));
  const auto run = [&] { multiply(table(), integer_table(), Threads(), product, scratch.data<float>()); };
  const std::string name =
      message("4-bit MatMul {}x{}x{}{}", rows, depth, columns, may_round ? ", input as bytes" : "");
  if (rows == 1) return results.bytes_read(name, {weights.data(), weights.byte_size()}, run);
  (results.*(may_round ? &Table::byte_multiply_adds : &Table::multiply_adds))(name, rows * depth * columns, run);
}

// With the padding that keeps the size. The count is that of the definition, so Winograd's method passes 100%.
void time_convolution(const Table& results, const Shape& size, int64_t taps, int64_t stride, int64_t groups,
                      int64_t channels) {
  const auto all = [&](int64_t value) { return Shape::filled(size.rank(), value); };
  Window window = {size, size, all(taps), all(stride), all(1), all(taps / 2), all(taps / 2)};
  for (int64_t& length : window.output) length /= stride;
  const Filters filters = {groups, channels / groups, channels / groups, window.taps.element_count(), size.rank()};
  const Tensor image = random_floats(size.element_count() * channels);
  const Tensor packed = random_floats(packed_filters_size(table(), filters));
  Tensor output = random_floats(window.output.element_count() * channels);
  Tensor scratch(ElementType::Uint8, {convolution_scratch_bytes(table(), filters, window, 1, 1)});
  results.multiply_adds(
      message("{} {}, stride {}, on {} x {}", groups > 1 ? "Depthwise" : "Conv", window.taps, stride, size, channels),
      output.size() * filters.inputs_per_group * filters.taps, [&] {
        convolve(table(), Threads(), filters, window,
                 {1, image.data<float>(), channels, output.data<float>(), channels}, packed.data<float>(), {},
                 scratch.data());
      });
}

void time_attention(const Table& results, int64_t length, int64_t size) {
  const Tensor inputs = random_floats(3 * length * size);
  const auto* queries = inputs.data<float>();
  Tensor output = random_floats(length * size);
  Tensor scratch = random_floats(attention_scratch_size(table(), size, length, size));
  const AttentionHead head = {queries,
                              length,
                              size,
                              {queries + length * size, size, length, size, true},
                              {queries + 2 * length * size, length, size, size},
                              output.data<float>(),
                              size,
                              1};
  results.multiply_adds(message("Attention {}x{}", length, size), 2 * length * length * size, [&] {
    attend(
        table(), head, scratch.data<float>(),
        [&](int64_t, float* row, float scale) { return table().exponentials(row, scale, nullptr, row, length); },
        [](int64_t, int64_t) { return true; });
  });
}

// In place, on data that only main memory holds.
void time_streams(const Table& results) {
  constexpr int64_t kRow = 1024;
  Tensor memory = random_floats(kFloatsInMemory);
  const RowTarget rows = {memory.data<float>(), kRow, kFloatsInMemory / kRow, kRow};
  const auto time = [&](const std::string& name, const std::function<void()>& kernel) {
    results.bytes_read(name, {memory.data(), memory.byte_size()}, kernel);
  };
  std::array<float, kRow> row{};
  time("Sum of columns", [&] { table().fold_columns(Fold::Sum, {rows.data, kRow}, rows.rows, row.data(), kRow); });
  time("Add, in place", [&] { table().binary(Binary::Add, {rows.data, kRow}, {row.data(), 0}, rows); });
  time("LayerNorm, in place", [&] {
    for (float* x = rows.data; x != rows.data + kFloatsInMemory; x += kRow)
      table().layer_norm(x, nullptr, nullptr, 1e-5F, true, x, kRow, row.data());
  });
  time("Gelu, in place", [&] { table().unary({Unary::Gelu}, {rows.data, kRow}, rows); });
}

void time_all(std::string_view filter) {
  const platform::DenormalMode flush(true);
  const Table results(filter);
  std::cout << message("| Kernel, {} | Rate | Peak | Share |\n|---|--:|--:|--:|\n", integer_table().name);
  time_product(results, 128, 384, 1536);
  time_product(results, 197, 768, 3072);
  time_product(results, 1024, 1024, 1024);
  time_product(results, 512, 4096, 1024);
  time_product(results, 4800, 96, 192, Unary::Gelu);
  time_product(results, 1, 2048, kFloatsInMemory / 2048);
  time_byte_product(results, 1024, 1024, 1024);
  time_byte_product(results, 3136, 64, 256);
  time_code_product(results, 256, 1024, 1024, false);
  time_code_product(results, 256, 1024, 1024, true);
  time_code_product(results, 1, 2048, 131072, false);
  time_code_product(results, 1, 2048, 131072, true);
  time_convolution(results, {56, 56}, 3, 2, 1, 128);
  time_convolution(results, {56, 56}, 3, 1, 1, 64);
  time_convolution(results, {14, 14}, 3, 1, 1, 256);
  time_convolution(results, {7, 7}, 3, 1, 1, 512);
  time_convolution(results, {8000}, 7, 1, 1, 128);
  time_convolution(results, {32000}, 3, 1, 1, 32);
  time_convolution(results, {28, 28}, 3, 1, 192, 192);
  time_convolution(results, {28, 28}, 7, 1, 192, 192);
  time_attention(results, 128, 32);
  time_attention(results, 1500, 64);
  time_streams(results);
}

}  // namespace
}  // namespace loadstone::bench

int main(int count, char** arguments) {
  try {
    loadstone::bench::time_all(count > 1 ? arguments[1] : "");
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
