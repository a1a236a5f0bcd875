#include "cli/ort_client.h"

#include <cstring>

#include "base/format.h"
#include "base/platform/calling_convention.h"
#include "base/platform/dynamic_library.h"
#include "base/platform/path_text.h"
#include "cli/commands.h"

namespace loadstone::cli {
namespace {

// It is the first with HasValue.
constexpr uint32_t kOrtApiVersion = 10;
// From this type on, ONNX Runtime's numbers are not the standard's.
constexpr int32_t kFirstOtherType = 24;

enum OrtValueKind : int32_t { kOrtTensor = 1, kOrtSequence, kOrtMap };

struct OrtApiBase {
  const void*(LOADSTONE_SYSTEM_CALL* get_api)(uint32_t);
  const char*(LOADSTONE_SYSTEM_CALL* get_version)();
};

}  // namespace

enum class OrtClient::Function {
  GetErrorMessage = 2,
  CreateEnv = 3,
  DisableTelemetryEvents = 6,
  CreateSession = 7,
  Run = 9,
  CreateSessionOptions = 10,
  SetIntraOpNumThreads = 24,
  SessionGetOutputCount = 31,
  SessionGetOutputName = 37,
  CreateTensorAsOrtValue = 48,
  GetTensorMutableData = 51,
  FillStringTensor = 52,
  GetStringTensorDataLength = 53,
  GetStringTensorContent = 54,
  GetTensorElementType = 60,
  GetDimensionsCount = 61,
  GetDimensions = 62,
  GetTensorTypeAndShape = 65,
  GetValueType = 67,
  GetAllocatorWithDefaultOptions = 78,
  GetValue = 80,
  GetValueCount = 81,
  ReleaseValue = 96,
  HasValue = 192,
};

template <class Result, class... Args>
Result OrtClient::call_plain(Function function, Args... arguments) const {
  return reinterpret_cast<Result(LOADSTONE_SYSTEM_CALL*)(Args...)>(functions_[static_cast<int>(function)])(
      arguments...);
}

template <class... Args>
void OrtClient::call(Function function, Args... arguments) const {
  if (void* status = call_plain<void*>(function, arguments...))
    throw UsageError(printable(call_plain<const char*>(Function::GetErrorMessage, status)));
}

template <class Result, class... Args>
Result OrtClient::get(Function function, Args... arguments) const {
  Result result{};
  call(function, arguments..., &result);
  return result;
}

OrtClient::OrtClient(const std::string& library) {
  constexpr uint32_t kSearchesItsOwnFolder = 8;  // LOAD_WITH_ALTERED_SEARCH_PATH
  const platform::LoadResult loaded = platform::load_library(library, {.windows_flags = kSearchesItsOwnFolder});
  if (loaded.handle == nullptr)
    throw UsageError(message("it does not load: {}. `loadstone doctor` says why.", printable(loaded.error)));
  void* entry = platform::find_symbol(loaded.handle, "OrtGetApiBase");
  if (entry == nullptr) throw UsageError("it is not ONNX Runtime, since it lacks OrtGetApiBase.");
  const OrtApiBase* base = reinterpret_cast<const OrtApiBase*(LOADSTONE_SYSTEM_CALL*)()>(entry)();
  version_ = printable(base->get_version());
  functions_ = static_cast<void (*const*)()>(base->get_api(kOrtApiVersion));
  if (functions_ == nullptr) throw UsageError(message("it is release {}, and compare needs 1.10 or later.", version_));
  allocator_ = get<void*>(Function::GetAllocatorWithDefaultOptions);
}

void OrtClient::open(const std::string& model, int threads) {
  constexpr int32_t kLogsOnlyFatalErrors = 4;
  void* environment = get<void*>(Function::CreateEnv, kLogsOnlyFatalErrors, "compare");
  call(Function::DisableTelemetryEvents, environment);
  void* options = get<void*>(Function::CreateSessionOptions);
  call(Function::SetIntraOpNumThreads, options, threads);
  session_ = get<void*>(Function::CreateSession, environment, platform::path_from_text(model).c_str(), options);
  outputs_.resize(get<size_t>(Function::SessionGetOutputCount, session_));
  for (size_t i = 0; i < outputs_.size(); ++i)
    output_names_.push_back(get<char*>(Function::SessionGetOutputName, session_, i, allocator_));
}

void OrtClient::set_inputs(const std::vector<NamedTensor>& inputs) {
  for (const auto& [name, tensor] : inputs) {
    const auto type = static_cast<int32_t>(tensor.type());
    if (type >= kFirstOtherType) throw UsageError(message("compare cannot give it an input of {}.", tensor.type()));
    input_names_.push_back(name.c_str());
    void* value = inputs_.emplace_back(get<void*>(Function::CreateTensorAsOrtValue, allocator_, tensor.shape().begin(),
                                                  static_cast<size_t>(tensor.rank()), type));
    if (tensor.type() == ElementType::String) {
      std::vector<const char*> texts;
      for (const std::string& text : tensor.elements<std::string>()) texts.push_back(text.c_str());
      call(Function::FillStringTensor, value, texts.data(), texts.size());
    } else if (tensor.size() > 0) {
      std::memcpy(get<void*>(Function::GetTensorMutableData, value), tensor.data(), tensor.byte_size());
    }
  }
}

void OrtClient::run() {
  for (void*& output : outputs_) call_plain<void>(Function::ReleaseValue, std::exchange(output, nullptr));
  call(Function::Run, session_, nullptr, input_names_.data(), inputs_.data(), inputs_.size(), output_names_.data(),
       outputs_.size(), outputs_.data());
}

Tensor OrtClient::read_tensor(void* value) const {
  void* layout = get<void*>(Function::GetTensorTypeAndShape, value);
  std::vector<int64_t> sizes(get<size_t>(Function::GetDimensionsCount, layout));
  call(Function::GetDimensions, layout, sizes.data(), sizes.size());
  const auto number = get<int32_t>(Function::GetTensorElementType, layout);
  const std::optional<ElementType> type = number < kFirstOtherType ? element_type_from_onnx(number) : std::nullopt;
  if (!type) throw UsageError(message("compare cannot read its output of element type {}.", number));
  if (type != ElementType::String)
    return Tensor::borrow(*type, Shape(sizes), get<void*>(Function::GetTensorMutableData, value));

  Tensor strings(*type, Shape(sizes));
  std::string content(get<size_t>(Function::GetStringTensorDataLength, value), '\0');
  std::vector<size_t> starts(static_cast<size_t>(strings.size()) + 1, content.size());
  call(Function::GetStringTensorContent, value, content.data(), content.size(), starts.data(), starts.size() - 1);
  for (size_t i = 0; i + 1 < starts.size(); ++i)
    strings.data<std::string>()[i] = content.substr(starts[i], starts[i + 1] - starts[i]);
  return strings;
}

void OrtClient::add_tensors(void* value, const std::string& name, std::vector<NamedTensor>& tensors) const {
  if (get<int>(Function::HasValue, value) == 0) return;
  const auto kind = get<int32_t>(Function::GetValueType, value);
  if (kind == kOrtTensor) tensors.push_back({name, read_tensor(value)});
  if (kind != kOrtSequence && kind != kOrtMap) return;
  const auto count = static_cast<int>(get<size_t>(Function::GetValueCount, value));
  for (int i = 0; i < count; ++i) add_tensors(get<void*>(Function::GetValue, value, i, allocator_), name, tensors);
}

std::vector<NamedTensor> OrtClient::outputs() const {
  std::vector<NamedTensor> tensors;
  for (size_t i = 0; i < outputs_.size(); ++i) add_tensors(outputs_[i], output_names_[i], tensors);
  return tensors;
}

}  // namespace loadstone::cli
