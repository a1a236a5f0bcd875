// Fourier transforms, windows and the mel scale. A complex number is a last axis of size 2.
#include <cmath>
#include <mutex>
#include <numbers>

#include "base/arithmetic.h"
#include "base/convert.h"
#include "base/memory_budget.h"
#include "kernels/fourier.h"
#include "ops/families.h"
#include "ops/math/stft.h"
#include "ops/numbers.h"
#include "ops/tensor/lines.h"

namespace loadstone {
namespace {

using Complex = kernels::Fourier::Complex;

// Whether the signal is complex.
bool check_signal(const Operands& operands) {
  const Tensor& signal = operands.input(0, kFloats);
  require_rank_at_least(signal, "the signal", 2);
  if (signal.shape().back() != 1 && signal.shape().back() != 2) {
    fail_argument("the signal is {}, but its last axis must have size 1 if it is real, or 2 if it is complex.", signal);
  }
  return signal.shape().back() == 2;
}

int64_t positive_integer(const Operands& operands, int input, std::string_view role) {
  const int64_t value = operands.integer(input, role);
  if (value < 1 || value > INT32_MAX) fail_argument("{} is {}, but must be from 1 to {}.", role, value, INT32_MAX);
  return value;
}

template <class T>
Complex complex_at(const Tensor& signal, int64_t index) {
  const T* data = signal.data<T>();
  return signal.shape().back() == 2 ? Complex(data[2 * index], data[2 * index + 1]) : Complex(data[index]);
}

template <class T>
void set_complex(Tensor& signal, int64_t index, Complex value) {
  T* parts = signal.data<T>() + index * signal.shape().back();
  parts[0] = static_cast<T>(value.real());
  if (signal.shape().back() == 2) parts[1] = static_cast<T>(value.imag());
}

// Runs a node's transforms. It keeps the twiddle factors of the last length, so that a repeated run allocates nothing.
class FftRunner {
 public:
  static void reserve(Planning& plan, int64_t length) {
    plan.set_scratch<Complex>(checked_multiply(plan.thread_count(), elements_per_thread(length)));
  }

  // For each of `count` signals, `load` fills a buffer of zeros, which is transformed and handed to `store`.
  void transform_each(const Context& context, int64_t count, int64_t length, FunctionRef<void(int64_t, Complex*)> load,
                      FunctionRef<void(int64_t, const Complex*)> store) const {
    const std::shared_ptr<const kernels::Fourier> fourier = fourier_for(length);
    const int64_t per_task = ceil_div<int64_t>(1024, length);
    context.threads().for_cost(32 * count * length).for_each(ceil_div(count, per_task), [&](int64_t task, int thread) {
      Complex* values = context.scratch<Complex>() + thread * elements_per_thread(length);
      for (int64_t i = task * per_task; i < std::min((task + 1) * per_task, count); ++i) {
        std::fill_n(values, length, Complex());
        load(i, values);
        store(i, fourier->transform(values, values + length));
      }
    });
  }

 private:
  // Each thread has one signal, followed by the scratch memory to transform it.
  static int64_t elements_per_thread(int64_t length) {
    return checked_add(length, kernels::Fourier::scratch_size(length));
  }

  std::shared_ptr<const kernels::Fourier> fourier_for(int64_t length) const {
    // A session with a memory cap keeps nothing between runs.
    if (memory_is_capped()) return std::make_shared<kernels::Fourier>(length);
    const std::lock_guard lock(mutex_);
    if (!last_ || last_->length() != length) last_ = std::make_shared<kernels::Fourier>(length);
    return last_;
  }

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const kernels::Fourier> last_;
};

class Dft final : public Operator {
 public:
  explicit Dft(const Node& node)
      : axis_(node.attributes.integer("axis", node.opset < 20 ? 1 : -2)),
        inverse_(node.attributes.flag("inverse", false)),
        one_sided_(node.attributes.flag("onesided", false)) {}

  void prepare(Planning& plan) const override {
    const bool is_complex = check_signal(plan);
    if (one_sided_ && is_complex != inverse_) {
      fail_argument("the signal is {}, but a one-sided transform takes a real one, and its inverse a complex one.",
                    plan.input(0));
    }
    Shape shape = plan.input(0).shape();
    const Lines lines = lines_of(plan);
    shape[lines.axis] = one_sided_ && !inverse_ ? length_of(plan, lines) / 2 + 1 : length_of(plan, lines);
    shape.back() = one_sided_ && inverse_ ? 1 : 2;
    plan.set_output(0, plan.input(0).type(), shape);
    if (plan.has_output_elements()) FftRunner::reserve(plan, length_of(plan, lines));
  }

  // An inverse transform is a forward one between two conjugations.
  void run(Context& context) const override {
    const Lines lines = lines_of(context);
    const int64_t length = length_of(context, lines);
    const bool mirrors = one_sided_ && inverse_;
    const int64_t kept = context.output(0).shape()[lines.axis];
    dispatch_float(context.input(0).type(), [&]<class T>() {
      const auto load = [&](int64_t line, Complex* values) {
        for (int64_t i = 0; i < std::min(lines.length, mirrors ? length / 2 + 1 : length); ++i) {
          const Complex value = complex_at<T>(context.input(0), lines.start(line) + i * lines.step);
          if (mirrors) values[(length - i) % length] = value;
          values[i] = inverse_ ? std::conj(value) : value;
        }
      };
      fft_.transform_each(context, lines.count, length, load, [&](int64_t line, const Complex* values) {
        for (int64_t i = 0; i < kept; ++i) {
          set_complex<T>(context.output(0), lines.start(line, kept) + i * lines.step,
                         inverse_ ? std::conj(values[i]) / static_cast<double>(length) : values[i]);
        }
      });
    });
  }

 private:
  Lines lines_of(const Operands& operands) const {
    const Shape& shape = operands.input(0).shape();
    const int64_t axis = normalize_axis(operands.has_input(2) ? operands.integer(2, "the axis") : axis_, shape.rank());
    if (axis == shape.rank() - 1)
      fail_argument("axis {} holds the real and imaginary parts, and cannot be transformed.", axis);
    return {shape.slice(0, shape.rank() - 1), axis};
  }

  int64_t length_of(const Operands& operands, const Lines& lines) const {
    if (operands.has_input(1)) return positive_integer(operands, 1, "dft_length");
    const int64_t length = one_sided_ && inverse_ ? 2 * (lines.length - 1) : lines.length;
    if (length < 1) fail_argument("the signal {} is too short to transform.", operands.input(0));
    return length;
  }

  int64_t axis_;
  bool inverse_;
  bool one_sided_;
  FftRunner fft_;
};

class Stft final : public Operator {
 public:
  explicit Stft(const Node& node) : one_sided_(node.attributes.flag("onesided", true)) {}

  void prepare(Planning& plan) const override {
    // PyTorch's exporter leaves out the last axis of a real signal.
    const Tensor& signal = plan.input(0, kFloats);
    require_rank(signal, "the signal", 2, 3);
    if (signal.rank() == 3) check_signal(plan);
    const int64_t length = frame_length_of_stft(plan);
    if (plan.has_input(2)) require_shape(plan.input_like_first(2), "the window", {length});
    if (length < 1 || length > signal.shape()[1])
      fail_argument("a frame of {} does not fit the signal {}.", length, signal);
    const int64_t frames = (signal.shape()[1] - length) / positive_integer(plan, 1, "frame_step") + 1;
    plan.set_output(0, signal.type(), {signal.shape()[0], frames, one_sided_ ? length / 2 + 1 : length, 2});
    if (plan.has_output_elements()) FftRunner::reserve(plan, length);
  }

  void run(Context& context) const override {
    Tensor signal = context.input(0);
    if (signal.rank() == 2) signal.reinterpret(signal.type(), joined(signal.shape(), {1}));
    const int64_t length = frame_length_of_stft(context);
    const int64_t step = context.integer(1, "frame_step");
    const Shape& shape = context.output(0).shape();
    dispatch_float(signal.type(), [&]<class T>() {
      const auto load = [&](int64_t frame, Complex* values) {
        const int64_t start = frame / shape[1] * signal.shape()[1] + frame % shape[1] * step;
        for (int64_t i = 0; i < length; ++i) {
          values[i] = complex_at<T>(signal, start + i) * (context.has_input(2) ? context.input(2).data<T>()[i] : 1.0);
        }
      };
      fft_.transform_each(context, shape[0] * shape[1], length, load, [&](int64_t frame, const Complex* values) {
        for (int64_t i = 0; i < shape[2]; ++i) set_complex<T>(context.output(0), frame * shape[2] + i, values[i]);
      });
    });
  }

 private:
  bool one_sided_;
  FftRunner fft_;
};

ElementType output_datatype(const Node& node) {
  const ElementType type = node.attributes.element_type("output_datatype", ElementType::Float32);
  if (!kNumbers.has(type)) fail_graph("output_datatype is {}, but must be {}.", type, kNumbers);
  return type;
}

// a0 - a1 cos(x) + a2 cos(2x)
class CosineWindow final : public Operator {
 public:
  CosineWindow(const Node& node, double a0, double a1, double a2)
      : type_(output_datatype(node)), periodic_(node.attributes.flag("periodic", true)), a0_(a0), a1_(a1), a2_(a2) {
    if (!node.is("HammingWindow") || node.opset < 29) return;
    a0_ = node.attributes.real("alpha", 0.54F);
    a1_ = node.attributes.real("beta", 0.46F);
  }

  void prepare(Planning& plan) const override { plan.set_output(0, type_, {plan.integer(0, "the size")}); }

  void run(Context& context) const override {
    Tensor window(ElementType::Float64, context.output(0).shape());
    const auto period = static_cast<double>(std::max<int64_t>(window.size() - (periodic_ ? 0 : 1), 1));
    for (int64_t i = 0; i < window.size(); ++i) {
      const double x = 2 * std::numbers::pi * static_cast<double>(i) / period;
      // The formula divides by zero for a symmetric window of one point. NumPy and PyTorch give 1.
      window.data<double>()[i] = window.size() == 1 && !periodic_ ? 1 : a0_ - a1_ * std::cos(x) + a2_ * std::cos(2 * x);
    }
    // Through float32, so that a peak of 1 less a rounding error does not become the integer 0.
    convert(kFloats.has(type_) ? window : window.cast(ElementType::Float32), context.output(0));
  }

 private:
  ElementType type_;
  bool periodic_;
  double a0_;
  double a1_;
  double a2_;
};

// Triangles whose corners are evenly spaced in mels, and rounded down to whole bins.
class MelWeightMatrix final : public Operator {
 public:
  explicit MelWeightMatrix(const Node& node) : type_(output_datatype(node)) {}

  void prepare(Planning& plan) const override {
    plan.set_output(0, type_,
                    {positive_integer(plan, 1, "dft_length") / 2 + 1, positive_integer(plan, 0, "num_mel_bins")});
  }

  void run(Context& context) const override {
    Tensor matrix(ElementType::Float64, context.output(0).shape());
    const int64_t bands = matrix.shape()[1];
    const double bins_per_hertz =
        (context.real(1, "dft_length") + 1) / static_cast<double>(positive_integer(context, 2, "sample_rate"));
    const auto mel_of = [&](int input, std::string_view role) {
      const double hertz = context.real(input, role);
      if (!(hertz >= 0 && hertz * bins_per_hertz < static_cast<double>(matrix.shape()[0]))) {
        fail_argument("{} is {}, but must be from 0 to half the sample rate.", role, hertz);
      }
      return 2595 * std::log10(1 + hertz / 700);
    };
    const double low = mel_of(3, "lower_edge_hertz");
    const double step = (mel_of(4, "upper_edge_hertz") - low) / static_cast<double>(bands + 2);
    const auto corner = [&](int64_t i) {
      return std::floor(700 * (std::pow(10, (low + step * static_cast<double>(i)) / 2595) - 1) * bins_per_hertz);
    };
    for (int64_t band = 0; band < bands; ++band) {
      const double peak = corner(band + 1);
      const double rise = peak - corner(band);
      const double fall = corner(band + 2) - peak;
      for (int64_t bin = 0; bin < matrix.shape()[0]; ++bin) {
        const double distance = static_cast<double>(bin) - peak;
        matrix.data<double>()[bin * bands + band] =
            distance == 0 ? 1 : std::max(1 - std::fabs(distance / (distance < 0 ? rise : fall)), 0.0);
      }
    }
    convert(matrix, context.output(0));
  }

 private:
  ElementType type_;
};

}  // namespace

int64_t frame_length_of_stft(const Operands& operands) {
  if (operands.has_input(3)) return positive_integer(operands, 3, "frame_length");
  return operands.has_input(2) ? operands.input(2).size() : operands.input(0).shape()[1];
}

void register_signal(Registry& registry) {
  registry.add<Dft>("DFT")
      .since(17)
      .inputs(1, 3)
      .plans_with({1, 2})
      .keeps_type()
      .widens(kHalves)
      .attributes({"inverse", "onesided"})
      .attributes_before(20, {"axis"});
  registry.add<Stft>("STFT").since(17).inputs(2, 4).plans_with({1, 3}).keeps_type().widens(kHalves).attributes(
      {"onesided"});
  registry.add<CosineWindow>("HannWindow", 0.5, 0.5, 0.0)
      .since(17)
      .plans_with({0})
      .attributes({"output_datatype", "periodic"});
  registry.add<CosineWindow>("HammingWindow", 25.0 / 46, 21.0 / 46, 0.0)
      .since(17)
      .plans_with({0})
      .attributes({"output_datatype", "periodic"})
      .attributes_since(29, {"alpha", "beta"});
  registry.add<CosineWindow>("BlackmanWindow", 0.42, 0.5, 0.08)
      .since(17)
      .plans_with({0})
      .attributes({"output_datatype", "periodic"});
  registry.add<MelWeightMatrix>("MelWeightMatrix")
      .since(17)
      .inputs(5)
      .plans_with({0, 1})
      .attributes({"output_datatype"});
}

}  // namespace loadstone
