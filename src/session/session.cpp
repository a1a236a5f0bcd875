#include "loadstone/session.h"

#include "base/memory_budget.h"
#include "base/platform/float_mode.h"
#include "base/stop_poller.h"
#include "base/strings.h"
#include "kernels/dispatch.h"
#include "onnx/model_reader.h"
#include "optimize/hints.h"
#include "runtime/cpu/cpu_provider.h"
#include "runtime/device/partition.h"
#include "session/declared_shapes.h"
#include "session/model_errors.h"
#include "session/preparation.h"
#include "session/provider_requests.h"
#include "session/results.h"
#include "session/shared_initializers.h"
#include "session/signature.h"

namespace loadstone {
namespace {

void approximate_gelu(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.is("Gelu")) node.attributes.set("approximate", std::string("tanh"));
    for (const Subgraph& subgraph : node.subgraphs) approximate_gelu(*subgraph.graph);
  }
}

}  // namespace

std::shared_ptr<ThreadPool> make_thread_pool(int count) { return std::make_shared<ThreadPool>(count); }

struct Session::State {
  std::string name;
  ModelMetadata metadata;
  Signature signature;
  std::shared_ptr<ThreadPool> pool;
  bool flush_denormals = false;
  std::shared_ptr<MemoryBudget> budget;
  std::vector<std::string> providers;
  std::map<std::string, int64_t> operator_counts;
  RewriteCounts rewrite_counts;
  Placement placement;
  std::shared_ptr<const vulkan::GpuProvider> gpu;
  Registry registry = Registry::built_in();
  std::unique_ptr<Executable> executable;

  // The options are checked first, since their errors are not about the model.
  State(std::string model_name, const SessionOptions& options, FunctionRef<onnx::Model()> read)
      : name(std::move(model_name)),
        pool(options.thread_pool ? options.thread_pool : make_thread_pool(options.threads)),
        flush_denormals(options.flush_denormals),
        budget(options.memory_limit > 0 ? std::make_shared<MemoryBudget>(options.memory_limit) : nullptr) {
    const BudgetScope scope(budget.get());
    const platform::DenormalMode mode(flush_denormals);
    kernels::table();
    StopPoller poller(options.should_stop);
    const Threads threads(pool.get(), options.cancel, options.should_stop ? &poller : nullptr);
    const Optimizer optimizer(registry, options, rewrite_counts, threads);
    ProviderRequests requests(options, registry, optimizer, threads);
    try {
      loading_model(name, [&] { load(read(), optimizer, requests, threads, options); });
    } catch (const Error&) {
      if (!poller.has_stopped() && (options.cancel == nullptr || !*options.cancel)) throw;
      fail(ErrorCode::LoadCancelled, "{}: loading was cancelled.", name);
    }
  }

  void load(onnx::Model model, const Optimizer& optimizer, ProviderRequests& requests, const Threads& threads,
            const SessionOptions& options) {
    Graph& graph = *model.graph;
    metadata = std::move(model.metadata);
    // A GPU has its own copy of each weight.
    const size_t hidden_inputs = requests.gpu() ? 0 : share_initializers(graph, options);
    admit_graph(graph, registry, options);
    if (options.strict_shapes) {
      infer_hints(graph, registry, threads);
      require_declared_shapes(graph, onnx::declared_values(model));
    }
    model.graph_message = {};
    signature = Signature(graph, hidden_inputs);
    optimizer.simplify_and_fuse(graph, requests.gpu() != nullptr);
    if (options.approximate_gelu && options.optimization == OptimizationLevel::All) approximate_gelu(graph);
    signature.complete_outputs(graph);
    threads.throw_if_cancelled();
    if (requests.gpu()) {
      placement = assign_to_provider(graph, registry, requests.gpu(), requests.light_groups());
      requests.note_placement(placement);
    }
    if ((gpu = requests.gpu())) {
      providers.emplace_back(gpu->name());
      signature.accept_on_device(gpu->device(),
                                 [&](size_t i) { return may_be_on_device(*graph.inputs[i].variable, registry); });
    }
    const cpu::CpuProvider cpu(registry, optimizer, threads, [&](const Graph& tuned) {
      for_each_node(tuned, [&](const Node& node) { ++operator_counts[qualified_name(node.domain, node.op_type)]; });
    });
    providers.emplace_back(cpu.name());
    executable = cpu.compile(graph);
  }

  bool stays_on_device(const Value& given, const std::string& output, const RunOptions& options) const {
    return gpu && given.is_none() && has(options.outputs_on_device, output);
  }

  void run(const std::vector<NamedValue>& inputs, std::span<NamedValue> outputs, const RunOptions& options) const {
    const BudgetScope scope(budget.get());
    std::vector<Value> arguments = signature.arrange_inputs(inputs);
    std::vector<Value> results(signature.outputs().size());
    for (const auto& [output_name, given] : outputs) {
      const size_t index = signature.output_index(output_name);
      if (stays_on_device(given, output_name, options)) results[index] = wish_for(gpu->device());
      if (!given.is_tensor() || device_of(given) != nullptr) continue;
      require_memory(given.tensor(), "output");
      if (!is_aligned(given.tensor())) continue;
      // Memory that is also an input, or another output, is written only once the run is over.
      if (!overlaps_any(given.tensor(), arguments) && !overlaps_any(given.tensor(), results)) results[index] = given;
    }
    {
      const platform::DenormalMode mode(flush_denormals);
      StopPoller poller(options.should_stop);
      const Threads threads(pool.get(), options.cancel, options.should_stop ? &poller : nullptr);
      executable->run(arguments, results, {threads, options.profile});
    }

    // Every result is made safe before the first is delivered, which may overwrite an input that others borrow.
    std::vector<Value> chosen;
    chosen.reserve(outputs.size());
    for (const NamedValue& output : outputs) chosen.push_back(results[signature.output_index(output.name)]);
    results.clear();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value& given = outputs[i].value;
      const bool in_place = given.is_tensor() && chosen[i].is_tensor() && device_of(given) == nullptr &&
                            given.tensor().data() == chosen[i].tensor().data();
      const bool stays = device_of(chosen[i]) != nullptr && stays_on_device(given, outputs[i].name, options);
      if (device_of(chosen[i]) != nullptr && !stays) chosen[i] = chosen[i].tensor().clone();
      if (!in_place && !stays) chosen[i] = unshared(std::move(chosen[i]));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].value.is_tensor()) {
        deliver(chosen[i], outputs[i]);
      } else {
        outputs[i].value = std::move(chosen[i]);
      }
    }
  }
};

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : state_(std::make_shared<State>(printable(platform::text_of_path(model)), options,
                                     [&] { return onnx::read_model(model, options.overrides); })) {}

Session Session::from_bytes(std::span<const std::byte> model, const SessionOptions& options) {
  return Session(
      std::make_shared<State>("model in memory", options, [&] { return onnx::read_model(model, options.overrides); }));
}

const std::vector<ValueInfo>& Session::inputs() const { return state_->signature.required_inputs(); }
const std::vector<ValueInfo>& Session::overridable_inputs() const { return state_->signature.overridable_inputs(); }
const std::vector<ValueInfo>& Session::outputs() const { return state_->signature.outputs(); }
const ModelMetadata& Session::metadata() const { return state_->metadata; }
const std::vector<std::string>& Session::providers() const { return state_->providers; }
const Placement& Session::placement() const { return state_->placement; }
DeviceStatistics Session::device_statistics() const {
  return state_->gpu ? state_->gpu->statistics() : DeviceStatistics();
}
int Session::thread_count() const { return state_->pool->size(); }
const std::map<std::string, int64_t>& Session::operator_counts() const { return state_->operator_counts; }
const std::map<std::string, int64_t>& Session::rewrite_counts() const { return state_->rewrite_counts; }

std::vector<Value> Session::run(const std::vector<NamedValue>& inputs, const std::vector<std::string>& output_names,
                                const RunOptions& options) const {
  std::vector<NamedValue> named(output_names.empty() ? outputs().size() : output_names.size());
  for (size_t i = 0; i < named.size(); ++i) named[i].name = output_names.empty() ? outputs()[i].name : output_names[i];
  run_into(inputs, named, options);
  std::vector<Value> values;
  values.reserve(named.size());
  for (NamedValue& output : named) values.push_back(std::move(output.value));
  return values;
}

void Session::run_into(const std::vector<NamedValue>& inputs, std::span<NamedValue> outputs,
                       const RunOptions& options) const {
  naming_model(state_->name, [&] { state_->run(inputs, outputs, options); });
}

}  // namespace loadstone
