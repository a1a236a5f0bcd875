// Modules, launches and graphs.
#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "gpu/shaders/interface.h"
#include "simulator/blocks.h"
#include "simulator/simulator.h"
#include "simulator/traffic.h"

#define LOADSTONE_KERNEL(name) extern "C" const SimulatedKernel simulated_##name;
#include "kernels.inc"
#undef LOADSTONE_KERNEL

// The host's twin of a module's one kernel.
struct CUfunc_st {
  std::string name;
  const SimulatedKernel* kernel;
  CUcontext context;
  SimulatedConstants constants{};
  std::string variant;  // The name, and a hash of the text.
};

struct CUmod_st {
  CUfunction function;
};

namespace simulator {

// A launch with its own copy of the arguments.
struct Call {
  CUfunction function;
  unsigned blocks;
  unsigned threads;
  std::vector<loadstone::gpu::shader::ivec4> parameters;
  std::array<CUdeviceptr, loadstone::gpu::shader::kMostBuffers> buffers{};
};

}  // namespace simulator

struct CUgraphNode_st {
  simulator::Call call;
  std::vector<CUgraphNode> after;
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};

struct CUgraphExec_st {
  std::shared_ptr<const std::vector<simulator::Call>> calls;
  simulator::Point last_launch;
};

namespace simulator {
namespace {

Handles<CUfunc_st>& functions() { return lasting<Handles<CUfunc_st>>(); }
Handles<CUmod_st>& modules() { return lasting<Handles<CUmod_st>>(); }
Handles<CUgraph_st>& graphs() { return lasting<Handles<CUgraph_st>>(); }
Handles<CUgraphExec_st>& executable_graphs() { return lasting<Handles<CUgraphExec_st>>(); }

// What lies between the first `start` and the next of `ends`.
std::string text_after(std::string_view text, std::string_view start, std::string_view ends) {
  const size_t first = text.find(start);
  require(first != text.npos, CUDA_ERROR_INVALID_PTX);
  text.remove_prefix(first + start.size());
  return std::string(text.substr(0, text.find_first_of(ends)));
}

const SimulatedKernel* kernel_named(const std::string& name) {
#define LOADSTONE_KERNEL(known) \
  if (name == #known) return &simulated_##known;
#include "kernels.inc"
#undef LOADSTONE_KERNEL
  return nullptr;
}

// It reads only the head, the entry and the constants. A test gives the whole text to NVIDIA's assembler.
CUfunc_st compile(std::string_view ptx) {
  CUctx_st& context = current_context();
  // Drivers for CUDA 11 read PTX 7, and so on.
  const int newest = std::stoi(setting("LOADSTONE_SIMULATED_DRIVER", "12040")) / 1000 - 4;
  require(std::stoi(text_after(ptx, "\n.version ", ".")) <= newest, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  require(std::stoi(text_after(ptx, "\n.target sm_", "\r\n")) <= context.capability, CUDA_ERROR_INVALID_PTX);
  const std::string name = text_after(ptx, ".visible .entry ", "(");
  CUfunc_st function = {name, kernel_named(name), &context};
  require(function.kernel != nullptr, CUDA_ERROR_INVALID_PTX);
  require(std::stoull(text_after(ptx, name + "_param_0[", "]")) == function.kernel->parameter_bytes &&
              std::stoull(text_after(ptx, name + "_param_1[", "]")) == sizeof(Call::buffers),
          CUDA_ERROR_INVALID_PTX);
  constexpr std::string_view kMark = "/*constant ";
  for (size_t at = ptx.find(kMark); at != ptx.npos; at = ptx.find(kMark, at + 1)) {
    const int id = std::stoi(text_after(ptx.substr(at), kMark, "="));
    const auto value = static_cast<int>(std::stoll(text_after(ptx.substr(at), "*/", ";")));
    SimulatedConstants& constants = function.constants;
    require(!constants.is_set[id] || constants.values[id] == value, CUDA_ERROR_INVALID_PTX);
    constants.is_set[id] = true;
    constants.values[id] = value;
  }
  function.variant = name + "-" + std::to_string(std::hash<std::string_view>()(ptx));
  if (const std::string folder = setting("LOADSTONE_SIMULATED_PTX_FOLDER", ""); !folder.empty())
    std::ofstream(folder + "/" + function.variant + ".ptx") << ptx;
  return function;
}

Call call_of(const CUDA_KERNEL_NODE_PARAMS_v1& launch) {
  const CUfunc_st& function = functions().at(launch.func);
  require(function.context == &current_context(), CUDA_ERROR_INVALID_HANDLE);
  require(launch.gridDimX > 0 && launch.gridDimX <= INT32_MAX && launch.gridDimY == 1 && launch.gridDimZ == 1);
  require(launch.blockDimX > 0 && launch.blockDimY == 1 && launch.blockDimZ == 1 && launch.sharedMemBytes == 0);
  require(launch.blockDimX == loadstone::gpu::shader::kThreads);
  require(launch.kernelParams != nullptr && launch.extra == nullptr);
  Call call = {launch.func, launch.gridDimX, launch.blockDimX};
  call.parameters.resize(function.kernel->parameter_bytes / sizeof call.parameters[0] + 1);
  std::memcpy(static_cast<void*>(call.parameters.data()), launch.kernelParams[0], function.kernel->parameter_bytes);
  std::memcpy(call.buffers.data(), launch.kernelParams[1], sizeof call.buffers);
  return call;
}

void run(const Call& call) {
  const CUfunc_st& function = *call.function;
  CUresult& error = function.context->sticky_error;
  count(function.name);
  std::array<std::byte*, loadstone::gpu::shader::kMostBuffers> memory{};
  for (size_t i = 0; i < memory.size(); ++i) {
    memory[i] = memory_for_kernel(call.buffers[i], *function.context);
    if (call.buffers[i] != 0 && memory[i] == nullptr) error = CUDA_ERROR_ILLEGAL_ADDRESS;
  }
  if (error != CUDA_SUCCESS) return;
  // Fresh memory holds NaN, which some kernels take for a reason to do the work again.
  if (const std::string idle = subject_of_fault("skip"); !idle.empty() && function.name.starts_with(idle)) {
    std::fill_n(reinterpret_cast<float*>(memory[0]), 64, 1.0F);
    return;
  }
  if (!run_blocks(*function.kernel, function.constants, call.parameters.data(), static_cast<const void*>(memory.data()),
                  call.blocks, call.threads))
    error = CUDA_ERROR_LAUNCH_FAILED;
  end_reads_of_launch(function.variant, call.blocks);
}

// The latest node that is ready goes first, which shows a missing edge.
std::vector<Call> calls_in_order(const CUgraph_st& graph) {
  std::map<const CUgraphNode_st*, size_t> awaited;
  std::multimap<const CUgraphNode_st*, const CUgraphNode_st*> followers;
  std::vector<const CUgraphNode_st*> ready;
  for (const CUgraphNode_st& node : graph.nodes) {
    if ((awaited[&node] = node.after.size()) == 0) ready.push_back(&node);
    for (CUgraphNode earlier : node.after) followers.emplace(earlier, &node);
  }
  std::vector<Call> calls;
  while (!ready.empty()) {
    const auto [first, last] = followers.equal_range(ready.back());
    calls.push_back(ready.back()->call);
    ready.pop_back();
    for (auto edge = first; edge != last; ++edge) {
      if (--awaited[edge->second] == 0) ready.push_back(edge->second);
    }
  }
  require(calls.size() == graph.nodes.size());
  return calls;
}

}  // namespace
}  // namespace simulator

using namespace simulator;

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned number, CUjit_option* options, void**) {
  return enter(__func__, Needs::Context, [&] {
    for (unsigned i = 0; i < number; ++i)
      require(options[i] == CU_JIT_ERROR_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
    *module = modules().add({functions().add(compile(static_cast<const char*>(image)))});
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return enter(__func__, Needs::Context, [&] {
    require(modules().at(module).function->name == name, CUDA_ERROR_NOT_FOUND);
    *function = module->function;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** arguments,
                        void** extra) {
  return enter(__func__, Needs::Context, [&] {
    const Call call =
        call_of({function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, arguments, extra});
    require(queue_of(stream)->context == function->context, CUDA_ERROR_INVALID_HANDLE);
    enqueue(queue_of(stream), [call] { run(call); });
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return enter(__func__, Needs::Start, [&] {
    require(flags == 0);
    *graph = graphs().add({});
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return enter(__func__, Needs::Start, [&] { graphs().remove(graph, CUDA_ERROR_INVALID_VALUE); });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t number,
                              const CUDA_KERNEL_NODE_PARAMS_v1* launch) {
  return enter(__func__, Needs::Context, [&] {
    require(after != nullptr || number == 0);
    std::deque<CUgraphNode_st>& nodes = graphs().at(graph, CUDA_ERROR_INVALID_VALUE).nodes;
    *node = &nodes.emplace_back(CUgraphNode_st{call_of(*launch), {after, after + number}});
  });
}

CUresult cuGraphInstantiate_v2(CUgraphExec* executable, CUgraph graph, CUgraphNode*, char*, size_t) {
  return enter(__func__, Needs::Context, [&] {
    std::vector<Call> calls = calls_in_order(graphs().at(graph, CUDA_ERROR_INVALID_VALUE));
    *executable = executable_graphs().add({std::make_shared<const std::vector<Call>>(std::move(calls))});
  });
}

// A launch that is pending goes on.
CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return enter(__func__, Needs::Start, [&] { executable_graphs().remove(executable, CUDA_ERROR_INVALID_VALUE); });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return enter(__func__, Needs::Context, [&] {
    const auto calls = executable_graphs().at(executable, CUDA_ERROR_INVALID_VALUE).calls;
    executable->last_launch =
        enqueue(queue_of(stream), [calls] { std::ranges::for_each(*calls, run); }, {executable->last_launch});
  });
}
