#include "ops/operator.h"

#include <limits>

#include "base/arithmetic.h"
#include "base/convert.h"

namespace loadstone {
namespace {

template <class T>
T only_number(const Tensor& tensor, std::string_view role) {
  if (tensor.size() != 1 || !(kNumbers | kBooleans).has(tensor.type()))
    fail_argument("{} is {}, but must be one number.", role, tensor);
  T value = 0;
  Tensor wide = Tensor::borrow(kElementTypeOf<T>, {}, &value);
  convert(tensor, wide);
  return value;
}

}  // namespace

const Tensor& Operands::input(int index, TypeSet allowed) const {
  const Tensor& tensor = input(index);
  if (!allowed.has(tensor.type())) fail_argument("input {} is {}, but its type must be {}.", index, tensor, allowed);
  return tensor;
}

const Tensor& Operands::input_like_first(int index) const {
  if (input(index).type() != input(0).type()) {
    fail_argument("input {} is {}, but must have the type of input 0, which is {}.", index, input(index), input(0));
  }
  return input(index);
}

Shape Operands::integers(int index) const {
  Shape values;
  if (!has_input(index)) return values;
  const Tensor& tensor = input(index, kIndexTypes);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    values.push_back(tensor.type() == ElementType::Int64 ? tensor.data<int64_t>()[i] : tensor.data<int32_t>()[i]);
  }
  return values;
}

int64_t Operands::integer(int index, std::string_view role) const { return only_number<int64_t>(input(index), role); }

double Operands::real(int index, std::string_view role) const { return only_number<double>(input(index), role); }

void Planning::set_output(int index, ElementType type, Shape shape) {
  if (has_output(index)) outputs_[index]->tensor.reinterpret(type, std::move(shape));
}

bool Planning::has_output_elements() const {
  return std::ranges::any_of(outputs_,
                             [](const Operand* output) { return output != nullptr && output->tensor.size() > 0; });
}

void Planning::set_scratch_bytes(int64_t count, size_t size) {
  const int64_t bytes = checked_multiply(count, static_cast<int64_t>(size));
  if (bytes >= std::numeric_limits<ptrdiff_t>::max() / 2)
    fail_argument("it would need {} bytes of working memory.", bytes);
  scratch_bytes_ = static_cast<size_t>(bytes);
}

kernels::FloatFormat format_of(ElementType type) {
  using kernels::FloatFormat;
  return type == ElementType::Float16    ? FloatFormat::Float16
         : type == ElementType::Bfloat16 ? FloatFormat::Bfloat16
                                         : FloatFormat::Float32;
}

const Constant* Packing::weight(int input) const {
  const Constant* constant = node_.constant_input(input);
  return constant != nullptr && constant->type() == ElementType::Float32 ? constant : nullptr;
}

const Constant* Packing::narrow_weight(int input) const {
  const Constant* constant = node_.constant_input(input);
  return constant == nullptr || kHalves.has(constant->type()) ? constant : constant->narrow_form();
}

Tensor Packing::take(int input, const std::string& format, FunctionRef<Tensor()> make) {
  Tensor& shared = node_.constant_input(input)->packed_form(format);
  if (shared.type() == ElementType::Undefined) shared = make();
  taken_.push_back(input);
  return shared;
}

Tensor Packing::take(int input, const std::string& format, int64_t size, FunctionRef<void(float*)> fill) {
  return take(input, format, [&] {
    Tensor packed(ElementType::Float32, {size});
    fill(packed.data<float>());
    return packed;
  });
}

}  // namespace loadstone
