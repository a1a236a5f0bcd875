// Uses each entry of the table in docs/cpp.md, as the headers of commit b68e53e declare it. It must not be edited.
// model.onnx negates x, a float32[batch,3]. weights.onnx adds its initializer w to x.
#include <loadstone/loadstone.h>

#include <atomic>
#include <fstream>
#include <future>
#include <iostream>
#include <iterator>

namespace ls = loadstone;

namespace {

void show(const char* label, const ls::Value& value) {
  std::cout << label;
  for (const float element : value.tensor().elements<float>()) std::cout << ' ' << element;
  std::cout << '\n';
}

template <class Action>
void show_error_code(const char* label, const Action& action) {
  try {
    action();
  } catch (const ls::Error& error) {
    std::cout << label << ' ' << static_cast<int>(error.code()) << '\n';
  }
}

void load(const ls::Tensor& x) {
  std::ifstream file("model.onnx", std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  show("from_bytes", ls::Session::from_bytes(std::as_bytes(std::span(bytes))).run({{"x", x}})[0]);

  const ls::SessionOptions options = {.thread_pool = ls::make_thread_pool(2), .seed = 1, .memory_limit = 1 << 20};
  show("options", ls::Session("model.onnx", options).run({{"x", x}})[0]);

  ls::SessionOptions overridden;
  overridden.overrides.initializers["w"] = {ls::Tensor::of<float>({3}, {10, 20, 30})};
  overridden.overrides.named_dimensions["batch"] = 1;
  show("overrides", ls::Session("weights.onnx", overridden).run({{"x", x}})[0]);

  const auto create_identity = [](const ls::CustomNode&) -> ls::CustomKernel {
    return [](ls::CustomCall& call) { call.set_output(0, call.input(0).tensor().clone()); };
  };
  show("custom", ls::Session("model.onnx", {.custom_operators = {{"", "Neg", create_identity}}}).run({{"x", x}})[0]);

  const std::atomic<bool> cancel = true;
  show_error_code("cancelled load", [&] { const ls::Session session("model.onnx", {.cancel = &cancel}); });
  show_error_code("absent", [] { const ls::Session session("absent.onnx"); });
  std::cout << "weights " << ls::inspect_model("weights.onnx").weight_count << '\n';
}

void run(const ls::Tensor& x) {
  const ls::Session session("model.onnx");
  std::vector<float> memory(3);
  ls::NamedValue outputs[] = {{"y", ls::Tensor::borrow(ls::ElementType::Float32, {1, 3}, memory.data())}};
  session.run_into({{"x", x}}, outputs);
  std::cout << "run_into " << memory[2] << '\n';

  ls::Profile profile;
  session.run({{"x", x}}, {"y"}, {.profile = &profile, .should_stop = [] { return false; }});
  std::cout << "profile " << profile.events.size() << '\n';

  const std::atomic<bool> cancel = true;
  show_error_code("cancelled run", [&] { session.run({{"x", x}}, {}, {.cancel = &cancel}); });

  ls::Binding binding(session);
  binding.bind_input("x", x);
  binding.bind_output("y");
  binding.run();
  show("binding", binding.outputs()[0].value);

  std::promise<ls::Value> result;
  ls::JobQueue queue;
  queue.post([&] { result.set_value(session.run({{"x", x}})[0]); });
  show("job", result.get_future().get());

  const ls::NamedTensor saved[] = {{"x", x}};
  ls::write_tensors("saved.npz", saved);
  show("file", ls::read_tensors("saved.npz").at(0).tensor);
}

void run_on_gpu(const ls::Tensor& x) {
  std::cout << "devices " << !ls::survey_gpus().devices.empty() << '\n';
  const ls::SessionOptions options = {.providers = {"vulkan"}, .provider_options = {{"vulkan", {{"place_all", "1"}}}}};
  const ls::Placement placement = ls::place_model("model.onnx", options);
  std::cout << "parts " << placement.parts << " site " << ls::name_of(placement.nodes.at(0).site) << '\n';

  const ls::Session session("model.onnx", options);
  const ls::Value on_device = session.run({{"x", x}}, {}, {.outputs_on_device = {"y"}})[0];
  show("fetched", on_device.tensor().clone());

  ls::Binding binding(session);
  binding.bind_input("x", on_device);
  binding.bind_output_to_device("y");
  binding.run();
  show("bound", binding.outputs()[0].value.tensor().clone());
}

}  // namespace

int main() {
  const auto x = ls::Tensor::of<float>({1, 3}, {1, 2, 3});
  load(x);
  run(x);
  run_on_gpu(x);
}
