// embed MODEL [RUNS]: an ordinary program on Microsoft's C++ header, linked with the library.
// It prints the build's description, and MiniLM's output for one sentence. With RUNS, it prints the best time instead.
#include <onnxruntime_cxx_api.h>

#include <chrono>
#include <cstdio>

#include "arguments.h"

// NOLINTNEXTLINE(readability-identifier-naming): the library exports this name.
extern "C" OrtStatus* ORT_API_CALL OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions*, int use_arena);

int MAIN(int count, ORTCHAR_T** arguments) try {  // NOLINT(readability-identifier-naming)
  const int runs = count > 2 ? std::stoi(arguments[2]) : 0;
  const Ort::Env env;
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(2);
  Ort::ThrowOnError(OrtSessionOptionsAppendExecutionProvider_CPU(options, 1));
  Ort::Session session(env, arguments[1], options);

  std::vector<int64_t> ids = {101, 7592, 2088, 2003, 1037, 3231, 102};
  if (runs > 0) ids.resize(128, 2000);
  std::vector<int64_t> mask(ids.size(), 1), types(ids.size(), 0);
  const int64_t shape[] = {1, static_cast<int64_t>(ids.size())};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  std::vector<Ort::Value> inputs;
  for (auto* data : {&ids, &mask, &types})
    inputs.push_back(Ort::Value::CreateTensor(memory, data->data(), data->size(), shape, 2));
  const char* input_names[] = {"input_ids", "attention_mask", "token_type_ids"};
  const auto name = session.GetOutputNameAllocated(0, Ort::AllocatorWithDefaultOptions());
  const char* output_name = name.get();
  const auto run = [&] { return session.Run(Ort::RunOptions(), input_names, inputs.data(), 3, &output_name, 1); };

  std::printf("%.20s\n", Ort::GetBuildInfoString().c_str());
  std::chrono::duration<double> best(1e9);
  for (int i = 0; i < runs; ++i) {
    const auto start = std::chrono::steady_clock::now();
    run();
    best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
  }
  if (runs > 0) return std::printf("%.6f\n", best.count()) < 0;
  const std::vector<Ort::Value> outputs = run();
  for (size_t i = 0; i < outputs[0].GetTensorTypeAndShapeInfo().GetElementCount(); ++i)
    std::printf("%.7g ", outputs[0].GetTensorData<float>()[i]);
  return 0;
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
