// src/session puts the engine together behind include/loadstone. A session reads a model, opens the providers that its
// options ask for, has the optimizer rewrite the graph, gives each provider its partitions, and compiles the rest for
// the CPU. A run checks the inputs against the Signature, and Results brings the outputs to the caller.
#include "loadstone/session.h"

#include "base/memory_budget.h"
#include "base/platform/float_mode.h"
#include "base/stop_poller.h"
#include "kernels/dispatch.h"
#include "onnx/model_reader.h"
#include "optimize/hints.h"
#include "runtime/cpu/cpu_provider.h"
#include "runtime/device/partition_nodes.h"
#include "runtime/node_label.h"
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

void enclose(std::span<const std::shared_ptr<const Provider>> providers, const RunOptions& options,
             FunctionRef<void()> run) {
  if (providers.empty()) return run();
  providers[0]->enclose_run(options, [&] { enclose(providers.subspan(1), options, run); });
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
  std::vector<std::string> provider_names;
  std::vector<std::shared_ptr<const Device>> devices;
  bool asked_for_device = false;
  std::map<std::string, int64_t> operator_counts;
  RewriteCounts rewrite_counts;
  Placement placement;
  std::chrono::nanoseconds reading_time{};
  std::vector<std::shared_ptr<const Provider>> providers;  // Without the CPU's.
  std::shared_ptr<const Provider> main_provider;           // The first with a device. It holds the caller's stream.
  std::unique_ptr<Stream> default_stream;                  // For runs that have no stream and do not wait.
  std::vector<const Device*> output_devices;
  Registry registry = Registry::built_in();
  std::unique_ptr<Executable> executable;

  // The options are checked first, since their errors are not about the model.
  State(std::string model_name, const std::filesystem::path& path, const SessionOptions& options,
        FunctionRef<onnx::Model()> read)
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
    const ProviderRequests requests(options);
    asked_for_device = requests.asks_for_device();
    choose_main_provider(requests.opened());
    try {
      loading_model(name, [&] {
        const auto start = std::chrono::steady_clock::now();
        onnx::Model model = read();
        reading_time = std::chrono::steady_clock::now() - start;
        load(std::move(model), path, optimizer, requests, threads, options);
      });
    } catch (const Error&) {
      if (!poller.has_stopped() && (options.cancel == nullptr || !*options.cancel)) throw;
      fail(ErrorCode::LoadCancelled, "{}: loading was cancelled.", name);
    }
  }

  void choose_main_provider(std::span<const Candidate> opened) {
    const auto first = std::ranges::find_if(opened, [](const Candidate& one) { return !!one.provider->device(); });
    if (first == opened.end()) return;
    main_provider = first->provider;
    default_stream = main_device()->borrow_stream(nullptr);
  }

  std::shared_ptr<const Device> main_device() const { return main_provider ? main_provider->device() : nullptr; }

  void load(onnx::Model model, const std::filesystem::path& path, const Optimizer& optimizer,
            const ProviderRequests& requests, const Threads& threads, const SessionOptions& options) {
    Graph& graph = *model.graph;
    metadata = std::move(model.metadata);
    ProviderList candidates(requests.opened(), registry, optimizer, threads);
    // A device has its own copy of each weight.
    const size_t hidden_inputs = candidates.empty() && !options.on_compiled ? share_initializers(graph, options) : 0;
    const std::vector<ValueInfo> declared = options.strict_shapes ? declared_values(graph) : std::vector<ValueInfo>();
    const std::unique_ptr<CompiledModel> compiled =
        admit_graph(graph, registry, options, candidates, {requests.opened(), options, metadata, path});
    if (options.strict_shapes) {
      infer_hints(graph, registry, threads);
      require_declared_shapes(graph, declared);
    }
    signature = Signature(graph, hidden_inputs);
    optimizer.simplify_and_fuse(graph, !candidates.empty());
    if (options.approximate_gelu && options.optimization == OptimizationLevel::All) approximate_gelu(graph);
    signature.complete_outputs(graph);
    threads.throw_if_cancelled();
    candidates.assign_fused(graph);
    placement = candidates.placement();
    if (options.records_placement && candidates.empty()) {
      for_each_node(graph, [&](const Node& node) {
        placement.nodes.push_back({label_of(node).name, qualified_name(node.domain, node.op_type)});
      });
    }
    requests.note_placement(placement);
    providers = candidates.providers_in_use();
    for (const std::shared_ptr<const Provider>& provider : providers) add_provider(*provider, graph);

    for (const Port& output : graph.outputs) {
      const Node* maker = output.variable->producer;
      output_devices.push_back(maker != nullptr ? registry.at(*maker).partition_device : nullptr);
    }

    const cpu::CpuProvider cpu([&](const Graph& tuned) {
      for_each_node(tuned, [&](const Node& node) { ++operator_counts[qualified_name(node.domain, node.op_type)]; });
    });
    add_provider(cpu, graph);
    executable = cpu.compile(graph, {registry, optimizer, threads});
    if (compiled) options.on_compiled(*compiled);
  }

  void add_provider(const Provider& provider, const Graph& graph) {
    provider_names.emplace_back(provider.name());
    const Device* device = devices.emplace_back(provider.device()).get();
    if (device == nullptr) return;
    signature.accept_on_device(device,
                               [&](size_t i) { return may_be_on_device(*graph.inputs[i].variable, device, registry); });
  }

  Stream* stream_for(const RunOptions& options) const {
    if (options.stream != nullptr || !main_provider) return options.stream;
    if (Stream* given = main_provider->stream()) return given;
    return options.waits.value_or(true) ? nullptr : default_stream.get();
  }

  void run(const std::vector<NamedValue>& inputs, std::span<NamedValue> outputs, const RunOptions& options,
           FunctionRef<void(Stream*)> then) const {
    const BudgetScope scope(budget.get());
    Stream* stream = stream_for(options);
    const bool waits = options.waits.value_or(options.stream == nullptr);
    if (stream != nullptr) signature.require_own_device(&stream->device(), [] { return std::string("the stream"); });
    {
      std::vector<Value> arguments = signature.arrange_inputs(inputs, stream);
      Results results(signature, executable->caches(), arguments, outputs, options, stream);
      {
        const platform::DenormalMode mode(flush_denormals);
        StopPoller poller(options.should_stop);
        const Threads threads(pool.get(), options.cancel, options.should_stop ? &poller : nullptr);
        enclose(providers, options,
                [&] { executable->run(arguments, results.slots(), {threads, options.profile, stream, waits}); });
      }
      results.deliver_all(main_device().get());
    }
    then(stream);
    if (stream != nullptr && waits) stream->synchronize();
  }
};

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : state_(std::make_shared<State>(printable(platform::text_of_path(model)), model, options,
                                     [&] { return onnx::read_model(model, options.overrides); })) {}

Session Session::from_bytes(std::span<const std::byte> model, const SessionOptions& options) {
  return Session(std::make_shared<State>("model in memory", std::filesystem::path(), options,
                                         [&] { return onnx::read_model(model, options.overrides); }));
}

const std::vector<ValueInfo>& Session::inputs() const { return state_->signature.required_inputs(); }
const std::vector<ValueInfo>& Session::overridable_inputs() const { return state_->signature.overridable_inputs(); }
const std::vector<ValueInfo>& Session::outputs() const { return state_->signature.outputs(); }
const ModelMetadata& Session::metadata() const { return state_->metadata; }
const std::vector<std::string>& Session::providers() const { return state_->provider_names; }
const std::vector<std::shared_ptr<const Device>>& Session::devices() const { return state_->devices; }
std::shared_ptr<const Device> Session::main_device() const { return state_->main_device(); }
const Device* Session::device_of_input(const std::string& name) const {
  return state_->signature.device_of_input(name);
}
const Device* Session::device_of_output(const std::string& name) const {
  return state_->output_devices[state_->signature.output_index(name)];
}
bool Session::asked_for_device() const { return state_->asked_for_device; }
const Placement& Session::placement() const { return state_->placement; }
std::chrono::nanoseconds Session::reading_time() const { return state_->reading_time; }
int Session::thread_count() const { return state_->pool->size(); }
const std::map<std::string, int64_t>& Session::operator_counts() const { return state_->operator_counts; }
const std::map<std::string, int64_t>& Session::rewrite_counts() const { return state_->rewrite_counts; }

DeviceStatistics Session::device_statistics() const {
  DeviceStatistics total;
  for (const std::shared_ptr<const Provider>& provider : state_->providers) {
    const DeviceStatistics own = provider->statistics();
    for (const auto count : {&DeviceStatistics::submissions, &DeviceStatistics::dispatches,
                             &DeviceStatistics::recordings, &DeviceStatistics::uploads, &DeviceStatistics::downloads,
                             &DeviceStatistics::weight_bytes, &DeviceStatistics::peak_bytes})
      total.*count += own.*count;
    for (const auto& [kernel, launches] : own.kernels) total.kernels[kernel] += launches;
  }
  return total;
}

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
  run_and_then(inputs, outputs, options, [](Stream*) {});
}

void Session::run_and_then(const std::vector<NamedValue>& inputs, std::span<NamedValue> outputs,
                           const RunOptions& options, const std::function<void(Stream*)>& then) const {
  naming_model(state_->name, [&] { state_->run(inputs, outputs, options, then); });
}

void Session::synchronize() const {
  naming_model(state_->name, [&] {
    if (const auto device = state_->main_device()) device->synchronize();
    for (const std::shared_ptr<const Provider>& provider : state_->providers) provider->finish_runs();
  });
}

}  // namespace loadstone
