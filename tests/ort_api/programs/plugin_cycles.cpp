// plugin_cycles LIBRARY PLUGIN MODEL CYCLES NAME...: registers the plug-in under each name in turn, runs the model and
// unregisters it. Every other round unregisters it first. It prints each name's output, or its error.
#define ORT_API_MANUAL_INIT
#include <dlfcn.h>
#include <onnxruntime_cxx_api.h>

#include <cstdio>

namespace {

std::string run(Ort::Env& env, const char* name, const char* model, bool unregisters_first) {
  struct Registration {
    ~Registration() { end(); }
    void end() {
      if (name != nullptr) env.UnregisterExecutionProviderLibrary(name);
      name = nullptr;
    }

    Ort::Env& env;
    const char* name;
  } registration = {env, name};

  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).AppendExecutionProvider_V2(env, {env.GetEpDevices().back()}, Ort::KeyValuePairs());
  Ort::Session session(env, model, options);
  if (unregisters_first) registration.end();

  float numbers[] = {1, -2, 3};
  const int64_t shape[] = {3};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const Ort::Value x = Ort::Value::CreateTensor(memory, numbers, 3, shape, 1);
  const char *input = "x", *output = "y";
  const auto outputs = session.Run(Ort::RunOptions(), &input, &x, 1, &output, 1);
  const float* y = outputs[0].GetTensorData<float>();
  return std::to_string(y[0]) + " " + std::to_string(y[1]) + " " + std::to_string(y[2]);
}

}  // namespace

int main(int count, char** arguments) {
  void* library = dlopen(arguments[1], RTLD_NOW);
  Ort::InitApi(reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"))()->GetApi(ORT_API_VERSION));
  Ort::Env env(ORT_LOGGING_LEVEL_FATAL);
  const int names = count - 5;
  for (int cycle = 0; cycle < std::stoi(arguments[4]); ++cycle) {
    const char* name = arguments[5 + cycle % names];
    try {
      env.RegisterExecutionProviderLibrary(name, arguments[2]);
      std::printf("%s\t%s\n", name, run(env, name, arguments[3], cycle / names % 2 == 1).c_str());
    } catch (const Ort::Exception& error) {
      std::printf("%s\t%s\n", name, error.what());
    }
  }
  return 0;
}
