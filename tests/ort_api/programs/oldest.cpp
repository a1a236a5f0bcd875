// oldest LIBRARY MODEL [OPERATORS]: a client of API version 1, which loads the library by hand.
// It asks for CUDA, and prints what the model gives for x = 1, 2 and 0. It unloads the library and does all that again,
// and then leaves the last session to be released while the process exits.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "arguments.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace {

#ifdef _WIN32
void* load(const wchar_t* path) { return LoadLibraryW(path); }
void* find(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}
void unload(void* library) { FreeLibrary(static_cast<HMODULE>(library)); }
bool is_loaded(const wchar_t* path) { return GetModuleHandleW(path) != nullptr; }

// Without a debugger, OutputDebugString's text passes by as an exception.
LONG WINAPI echo(EXCEPTION_POINTERS* raised) {
  const EXCEPTION_RECORD& record = *raised->ExceptionRecord;
  if (record.ExceptionCode == DBG_PRINTEXCEPTION_C)
    std::printf("%s", reinterpret_cast<char*>(record.ExceptionInformation[1]));
  return EXCEPTION_CONTINUE_SEARCH;
}
const void* const kEcho = std::getenv("ECHO_DEBUG_OUTPUT") != nullptr ? AddVectoredExceptionHandler(1, echo) : nullptr;
#else
void* load(const char* path) { return dlopen(path, RTLD_NOW); }
void* find(void* library, const char* name) { return dlsym(library, name); }
void unload(void* library) { dlclose(library); }
bool is_loaded(const char* path) { return dlopen(path, RTLD_NOW | RTLD_NOLOAD) != nullptr; }
#endif

const OrtApi* api = nullptr;
OrtEnv* env = nullptr;
OrtSession* session = nullptr;

bool succeeds(OrtStatus* status) {
  if (status == nullptr) return true;
  std::printf("error %d: %s\n", static_cast<int>(api->GetErrorCode(status)), api->GetErrorMessage(status));
  api->ReleaseStatus(status);
  return false;
}

void require(OrtStatus* status) {
  if (!succeeds(status)) std::exit(1);
}

void run(float x) {
  OrtMemoryInfo* memory = nullptr;
  OrtValue *input = nullptr, *output = nullptr;
  const int64_t size = 1;
  const char *input_name = "x", *output_name = "y";
  void* y = nullptr;
  require(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
  require(
      api->CreateTensorWithDataAsOrtValue(memory, &x, sizeof x, &size, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
  if (succeeds(api->Run(session, nullptr, &input_name, &input, 1, &output_name, 1, &output))) {
    require(api->GetTensorMutableData(output, &y));
    std::printf("%g\n", *static_cast<float*>(y));
  }
  api->ReleaseValue(output);
  api->ReleaseValue(input);
  api->ReleaseMemoryInfo(memory);
}

void release() {
  api->ReleaseEnv(env);
  api->ReleaseSession(session);
}

// The library of operators stays loaded. One that Zig has linked would leave its exit handlers behind.
void start(void* library, const ORTCHAR_T* model, const std::string& operators) {
  api = reinterpret_cast<decltype(&OrtGetApiBase)>(find(library, "OrtGetApiBase"))()->GetApi(1);
  using Append = decltype(&OrtSessionOptionsAppendExecutionProvider_CUDA);
  OrtSessionOptions* options = nullptr;
  void* handle = nullptr;
  require(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "oldest", &env));
  require(api->CreateSessionOptions(&options));
  require(api->SetIntraOpNumThreads(options, 2));
  require(reinterpret_cast<Append>(find(library, "OrtSessionOptionsAppendExecutionProvider_CUDA"))(options, 0));
  if (!operators.empty()) require(api->RegisterCustomOpsLibrary(options, operators.c_str(), &handle));
  require(api->CreateSession(env, model, options, &session));
  api->ReleaseSessionOptions(options);
}

}  // namespace

int MAIN(int count, ORTCHAR_T** arguments) {  // NOLINT(readability-identifier-naming)
  std::string operators;
  for (const ORTCHAR_T* at = count > 3 ? arguments[3] : ORT_TSTR(""); *at != 0; ++at)
    operators += static_cast<char>(*at);
  for (const bool is_last : {false, true}) {
    void* library = load(arguments[1]);
    if (library == nullptr) return 2;
    start(library, arguments[2], operators);
    for (const float x : {1.0f, 2.0f, 0.0f}) run(x);
    if (is_last) break;
    release();
    unload(library);
    std::puts(is_loaded(arguments[1]) ? "still loaded" : "unloaded");
  }
  return std::atexit([] {
    release();
    std::puts("released");
  });
}
