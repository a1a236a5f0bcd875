// faults LIBRARY MODEL allocation|memory|threads|cancel|writes: loads and runs a model while something fails, and
// prints how often. "allocation" fails each one in turn, and "memory" all from each one on. It exits with 1 at a wrong
// result, a leak, a message that does not name the cause, or a session that does not work afterwards.
#include <onnxruntime_c_api.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

#include "scarce_resources.h"

namespace {

constexpr size_t kMostPorts = 64;

const OrtApi* api = nullptr;
const char* model_path = nullptr;
int64_t attempt_number = 0;
std::vector<std::vector<float>> expected;

void require(bool condition, const char* problem) {
  if (condition) return;
  scarce::allocations_left = scarce::kPlenty;
  std::printf("attempt %lld: %s\n", static_cast<long long>(attempt_number), problem);
  std::exit(1);
}

// Whether the call worked. If not, its message must have the phrase.
bool worked(OrtStatus* status, const char* phrase = "out of memory") {
  if (status == nullptr) return true;
  require(phrase != nullptr && std::strstr(api->GetErrorMessage(status), phrase), api->GetErrorMessage(status));
  api->ReleaseStatus(status);
  return false;
}

// A client that allocates nothing itself. The model takes and gives float32 tensors, of declared shapes.
class Client {
 public:
  ~Client() {
    for (size_t i = 0; i < kMostPorts; ++i) {
      api->ReleaseValue(inputs_[i]);
      api->ReleaseValue(outputs_[i]);
      for (char* name : {input_names_[i], output_names_[i]}) {
        if (name != nullptr) allocator_->Free(allocator_, name);
      }
    }
    api->ReleaseSession(session_);
    api->ReleaseSessionOptions(options_);
    api->ReleaseEnv(environment_);
  }

  bool load() {
    bool sound = worked(api->GetAllocatorWithDefaultOptions(&allocator_)) &&
                 worked(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "faults", &environment_)) &&
                 worked(api->CreateSessionOptions(&options_)) && worked(api->SetIntraOpNumThreads(options_, 3)) &&
                 worked(api->CreateSession(environment_, model_path, options_, &session_)) &&
                 worked(api->SessionGetInputCount(session_, &input_count_)) &&
                 worked(api->SessionGetOutputCount(session_, &output_count_));
    for (size_t i = 0; sound && i < input_count_; ++i)
      sound = worked(api->SessionGetInputName(session_, i, allocator_, &input_names_[i])) && make_input(i);
    for (size_t i = 0; sound && i < output_count_; ++i)
      sound = worked(api->SessionGetOutputName(session_, i, allocator_, &output_names_[i]));
    return sound;
  }

  // Another session, which logs a warning and saves its model.
  OrtStatus* load_and_save() {
    OrtSession* session = nullptr;
    worked(api->SetSessionLogSeverityLevel(options_, ORT_LOGGING_LEVEL_WARNING), nullptr);
    worked(api->SessionOptionsAppendExecutionProvider(options_, "QNN", nullptr, nullptr, 0), nullptr);
    worked(api->SetOptimizedModelFilePath(options_, "saved.onnx"), nullptr);
    return api->CreateSession(environment_, model_path, options_, &session);
  }

  OrtStatus* run(const OrtRunOptions* options = nullptr) {
    return api->Run(session_, options, input_names_, inputs_, input_count_, output_names_, output_count_, outputs_);
  }

  OrtStatus* start_run() {
    const auto ignore = [](void*, OrtValue**, size_t, OrtStatus* status) { api->ReleaseStatus(status); };
    return api->RunAsync(session_, nullptr, input_names_, inputs_, input_count_, output_names_, output_count_, outputs_,
                         ignore, nullptr);
  }

  // The first call notes them. Rounding may differ, since a rewrite that finds no memory is left out.
  void check_outputs() const {
    for (size_t i = 0; i < output_count_; ++i) {
      float* data = nullptr;
      size_t bytes = 0;
      worked(api->GetTensorMutableData(outputs_[i], reinterpret_cast<void**>(&data)), nullptr);
      worked(api->GetTensorSizeInBytes(outputs_[i], &bytes), nullptr);
      const size_t count = bytes / sizeof(float);
      float* end = data + count;
      if (expected.size() == i) expected.emplace_back(data, end);
      const auto is_close = [](float a, float b) { return std::fabs(a - b) <= 1e-4F * (1 + std::fabs(b)); };
      require(std::equal(data, end, expected[i].begin(), expected[i].end(), is_close), "an output is wrong");
    }
  }

 private:
  bool make_input(size_t index) {
    OrtTypeInfo* type = nullptr;
    const OrtTensorTypeAndShapeInfo* layout = nullptr;
    int64_t shape[8];
    size_t rank = 0;
    size_t count = 0;
    float* data = nullptr;
    const bool made =
        worked(api->SessionGetInputTypeInfo(session_, index, &type)) &&
        worked(api->CastTypeInfoToTensorInfo(type, &layout)) && worked(api->GetDimensionsCount(layout, &rank)) &&
        worked(api->GetDimensions(layout, shape, rank)) && worked(api->GetTensorShapeElementCount(layout, &count)) &&
        worked(api->CreateTensorAsOrtValue(allocator_, shape, rank, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                                           &inputs_[index])) &&
        worked(api->GetTensorMutableData(inputs_[index], reinterpret_cast<void**>(&data)));
    for (size_t i = 0; made && i < count; ++i) data[i] = std::sin(static_cast<float>(i));
    api->ReleaseTypeInfo(type);
    return made;
  }

  OrtAllocator* allocator_ = nullptr;
  OrtEnv* environment_ = nullptr;
  OrtSessionOptions* options_ = nullptr;
  OrtSession* session_ = nullptr;
  size_t input_count_ = 0;
  size_t output_count_ = 0;
  char* input_names_[kMostPorts] = {};
  char* output_names_[kMostPorts] = {};
  OrtValue* inputs_[kMostPorts] = {};
  OrtValue* outputs_[kMostPorts] = {};
};

// Each of these returns whether the fault struck, so that there is a further attempt to make.

bool fail_allocation() {
  Client client;
  scarce::allocations_left = attempt_number;
  const bool loaded = client.load();
  const bool ran = loaded && worked(client.run());
  const bool struck = scarce::allocations_left.exchange(scarce::kPlenty) < 0;
  if (loaded && !ran) worked(client.run(), nullptr);
  if (loaded) client.check_outputs();
  // Releasing must need no memory.
  if (scarce::stays_out) scarce::allocations_left = 0;
  return struck;
}

bool fail_thread() {
  Client client;
  scarce::threads_left = attempt_number;
  require(client.load(), "the model does not load");
  worked(client.run(), nullptr);
  const bool struck = scarce::threads_left.exchange(0) < 0;
  require(!worked(client.start_run(), "no thread could be started"), "a run started without a thread");
  worked(client.run(), nullptr);
  client.check_outputs();
  return struck;
}

bool cancel_run() {
  Client client;
  OrtRunOptions* options = nullptr;
  require(client.load() && worked(api->CreateRunOptions(&options)) && worked(api->RunOptionsSetTerminate(options)),
          "the model does not load");
  require(!worked(client.run(options), "cancelled"), "the run was not cancelled");
  api->ReleaseRunOptions(options);
  worked(client.run(), nullptr);
  client.check_outputs();
  return attempt_number == 0;
}

// Standard error is a closed pipe, and no file may grow. Either raises a signal that would end this program.
bool fail_writes() {
  Client client;
  int ends[2];
  const rlimit nothing = {0, 0};
  require(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0, "there is no pipe");
  require(setrlimit(RLIMIT_FSIZE, &nothing) == 0 && client.load(), "the model does not load");
  require(!worked(client.load_and_save(), "the file cannot be written"), "the model was saved");
  require(std::ferror(stderr) != 0, "no warning was written");
  return attempt_number == 0;
}

}  // namespace

int main(int, char** arguments) {
  void* library = dlopen(arguments[1], RTLD_NOW);
  require(library != nullptr, "the library does not load");
  api = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"))()->GetApi(ORT_API_VERSION);
  model_path = arguments[2];
  scarce::find_loader();
  {
    Client first;
    require(first.load() && worked(first.run(), nullptr), "the model does not run");
    first.check_outputs();
  }

  const std::string_view fault = arguments[3];
  scarce::stays_out = fault == "memory";
  const auto attempt = fault == "threads"  ? fail_thread
                       : fault == "cancel" ? cancel_run
                       : fault == "writes" ? fail_writes
                                           : fail_allocation;
  const int64_t blocks = scarce::live_blocks;
  for (bool struck = true; struck; attempt_number += struck) {
    struck = attempt();
    scarce::allocations_left = scarce::kPlenty;
    require(scarce::live_blocks == blocks, "memory leaked");
  }
  std::printf("%lld\n", static_cast<long long>(attempt_number));
}
