// A library of custom operators in the domain "test", written against Microsoft's C++ header.
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <array>
#include <climits>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr auto kFloat = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
constexpr auto kInt64 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
constexpr auto kString = ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;
constexpr auto kAny = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;

struct Operand {
  ONNXTensorElementDataType type;
  OrtCustomOpInputOutputCharacteristic presence = INPUT_OUTPUT_REQUIRED;
};

// The header's CustomOpBase does not compile for 32-bit MinGW, whose lambdas cannot be stdcall.
template <class Kernel>
struct Operator : OrtCustomOp {
  Operator(const char* op_name, std::vector<Operand> takes, Operand gives, const char* device = nullptr)
      : OrtCustomOp{14,          create,       get_name,     get_provider, input_type,     input_count,
                    output_type, one_output,   compute,      destroy,      input_presence, output_presence,
                    memory_type, at_least_one, at_least_one, at_least_one, at_least_one},
        name(op_name),
        inputs(std::move(takes)),
        output(gives),
        provider(device) {}

  using Op = const OrtCustomOp*;
  static const Operator& self(Op op) { return *static_cast<const Operator*>(op); }
  static void* ORT_API_CALL create(Op, const OrtApi*, const OrtKernelInfo* info) {
    return new Kernel(Ort::ConstKernelInfo(info));
  }
  static const char* ORT_API_CALL get_name(Op op) { return self(op).name; }
  static const char* ORT_API_CALL get_provider(Op op) { return self(op).provider; }
  static auto ORT_API_CALL input_type(Op op, size_t index) { return self(op).inputs[index].type; }
  static size_t ORT_API_CALL input_count(Op op) { return self(op).inputs.size(); }
  static auto ORT_API_CALL output_type(Op op, size_t) { return self(op).output.type; }
  static size_t ORT_API_CALL one_output(Op) { return 1; }
  static void ORT_API_CALL compute(void* kernel, OrtKernelContext* context) {
    static_cast<Kernel*>(kernel)->compute(context);
  }
  static void ORT_API_CALL destroy(void* kernel) { delete static_cast<Kernel*>(kernel); }
  static auto ORT_API_CALL input_presence(Op op, size_t index) { return self(op).inputs[index].presence; }
  static auto ORT_API_CALL output_presence(Op op, size_t) { return self(op).output.presence; }
  static OrtMemType ORT_API_CALL memory_type(Op, size_t) { return OrtMemTypeDefault; }
  static int ORT_API_CALL at_least_one(Op) { return 1; }

  const char* name;
  std::vector<Operand> inputs;
  Operand output;
  const char* provider;
};

// y = x * factor + bias, where the bias is an optional input.
template <class T>
struct Scale {
  explicit Scale(Ort::ConstKernelInfo info) : factor(info.GetAttribute<int64_t>("factor")) {}

  void compute(OrtKernelContext* handle) const {
    const Ort::KernelContext context(handle);
    const Ort::ConstValue x = context.GetInput(0);
    const Ort::ConstValue bias = context.GetInputCount() > 1 ? context.GetInput(1) : Ort::ConstValue(nullptr);
    struct Loop {
      const T* x;
      T* y;
      T factor, bias;
    } loop = {x.GetTensorData<T>(),
              context.GetOutput(0, x.GetTensorTypeAndShapeInfo().GetShape()).GetTensorMutableData<T>(),
              static_cast<T>(factor), bias != nullptr ? *bias.GetTensorData<T>() : T()};
    const auto body = [](void* state, size_t i) {
      const Loop& of = *static_cast<Loop*>(state);
      if (of.x[i] == 666) throw std::runtime_error("a worker met 666");
      of.y[i] = of.x[i] * of.factor + of.bias;
    };
    context.ParallelFor(body, x.GetTensorTypeAndShapeInfo().GetElementCount(), 0, &loop);
  }

  int64_t factor;
};

// The first element of each input, of 4 bytes whatever its type.
struct Heads {
  explicit Heads(Ort::ConstKernelInfo) {}

  void compute(OrtKernelContext* handle) const {
    const Ort::KernelContext context(handle);
    auto* heads = context.GetOutput(0, {static_cast<int64_t>(context.GetInputCount())}).GetTensorMutableData<int32_t>();
    for (size_t i = 0; i < context.GetInputCount(); ++i) heads[i] = *context.GetInput(i).GetTensorData<int32_t>();
  }
};

// What it learned about its node, as strings. It also logs.
struct Describe {
  explicit Describe(Ort::ConstKernelInfo info) {
    int is_constant = 0;
    const Ort::ConstValue constant = info.GetTensorConstantInput(1, &is_constant);
    facts = {
        info.GetNodeName(),
        info.GetInputName(0) + ">" + info.GetOutputName(0),
        info.GetAttribute<std::string>("text"),
        std::to_string(info.GetAttribute<float>("number")),
        std::to_string(info.GetAttributes<int64_t>("list").back()),
        std::to_string(*info.GetTensorAttribute("table", Ort::AllocatorWithDefaultOptions()).GetTensorData<int64_t>()),
        is_constant != 0 ? std::to_string(*constant.GetTensorData<int64_t>()) : "variable"};
  }

  void compute(OrtKernelContext* handle) const {
    const Ort::KernelContext context(handle);
    Ort::UnownedValue output = context.GetOutput(0, {static_cast<int64_t>(facts.size()) + 1});
    for (size_t i = 0; i < facts.size(); ++i) output.FillStringTensorElement(facts[i].c_str(), i);
    output.FillStringTensorElement(context.GetInput(0).GetStringTensorElement(0).c_str(), facts.size());
    ORT_CXX_LOG(context.GetLogger(), ORT_LOGGING_LEVEL_ERROR, "described");
  }

  std::vector<std::string> facts;
};

// The greatest k of Clip(x, , most), by two built-in operators.
struct Best {
  explicit Best(Ort::ConstKernelInfo info) : k(info.GetAttribute<int64_t>("k")) {
    std::array<const char*, 2> names = {"T", "I"};
    const std::array types = {kFloat, kInt64};
    const int64_t zero = 0;
    const int64_t one = 1;
    // ORT fills in no defaults here.
    const std::array attributes = {
        Ort::OpAttr(info.GetAttribute<std::string>("axis_name").c_str(), &zero, 1, ORT_OP_ATTR_INT),
        Ort::OpAttr("largest", &one, 1, ORT_OP_ATTR_INT), Ort::OpAttr("sorted", &one, 1, ORT_OP_ATTR_INT)};
    clip = Ort::Op::Create(info, "Clip", "", 13, names.data(), types.data(), 1, nullptr, 0, 3, 1);
    top = Ort::Op::Create(info, "TopK", "", 11, names.data(), types.data(), 2, attributes.data(), attributes.size(), 2,
                          2);
  }

  void compute(OrtKernelContext* handle) {
    const Ort::KernelContext context(handle);
    const Ort::AllocatorWithDefaultOptions allocator;
    const std::vector<int64_t> shape = context.GetInput(0).GetTensorTypeAndShapeInfo().GetShape();
    const int64_t one = 1;
    const Ort::Value clipped = Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());
    const Ort::Value indices = Ort::Value::CreateTensor<int64_t>(allocator, &k, 1);
    const Ort::Value count = Ort::Value::CreateTensor<int64_t>(allocator.GetInfo(), &k, 1, &one, 1);
    const std::array<const OrtValue*, 3> clip_inputs = {context.GetInput(0), nullptr, context.GetInput(1)};
    OrtValue* clip_output = clipped;
    clip.Invoke(handle, clip_inputs.data(), clip_inputs.size(), &clip_output, 1);
    const std::array<const OrtValue*, 2> top_inputs = {clipped, count};
    const std::array<OrtValue*, 2> top_outputs = {context.GetOutput(0, &k, 1), indices};
    top.Invoke(handle, top_inputs.data(), top_inputs.size(), top_outputs.data(), top_outputs.size());
  }

  int64_t k;
  Ort::Op clip{nullptr};
  Ort::Op top{nullptr};
};

int objects_left = 0;

struct Counted {
  Counted() { ++objects_left; }
  ~Counted() { --objects_left; }
};

// Its input says how it fails. With 0, it gives how many objects earlier throws have left undestroyed.
struct Fail {
  explicit Fail(Ort::ConstKernelInfo) {}

  void compute(OrtKernelContext* handle) const {
    const Ort::KernelContext context(handle);
    const int left = objects_left;
    const Counted on_the_stack;
    const float mode = *context.GetInput(0).GetTensorData<float>();
    if (mode == 1) throw std::out_of_range("thrown by the plug-in");
    if (mode == 2) throw 42;
    if (mode != 3) *context.GetOutput(0, {1}).GetTensorMutableData<float>() = static_cast<float>(left);
  }
};

// As a library of the first API version has it. Where later fields would be, there is a trap for Loadstone.
void make_version_1(OrtCustomOp& op) {
  op.version = 1;
  if (Ort::GetBuildInfoString().find("Loadstone") == std::string::npos) return;
  std::fill(reinterpret_cast<char*>(&op.GetInputCharacteristic), reinterpret_cast<char*>(&op + 1), '\x01');
}

}  // namespace

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

// NOLINTNEXTLINE(readability-identifier-naming): ORT requires this name.
extern "C" EXPORT OrtStatus* ORT_API_CALL RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  Ort::InitApi(base->GetApi(ORT_API_VERSION));
  static const Operator<Scale<float>> scale("Scale", {{kFloat}, {kFloat, INPUT_OUTPUT_OPTIONAL}}, {kFloat});
  static const Operator<Scale<int64_t>> scale_integers("Scale", {{kInt64}, {kInt64, INPUT_OUTPUT_OPTIONAL}}, {kInt64});
  static const Operator<Scale<float>> on_gpu("OnGpu", {{kFloat}}, {kFloat}, "CUDAExecutionProvider");
  static const Operator<Heads> heads("Heads", {{kAny, INPUT_OUTPUT_VARIADIC}}, {kAny});
  static const Operator<Describe> describe("Describe", {{kString}, {kInt64}}, {kString});
  static const Operator<Fail> fail("Fail", {{kFloat}}, {kFloat});
  static const Operator<Best> best("Best", {{kFloat}, {kFloat}}, {kFloat});
  static Operator<Scale<float>> old("Old", {{kFloat}}, {kFloat});
  make_version_1(old);
  // It is never released, since this library may outlive the runtime that made it.
  Ort::CustomOpDomain domain("test");
  for (const OrtCustomOp* op : std::initializer_list<const OrtCustomOp*>{&scale, &scale_integers, &on_gpu, &heads,
                                                                         &describe, &fail, &best, &old})
    domain.Add(op);
  return Ort::GetApi().AddCustomOpDomain(options, domain.release());
}
