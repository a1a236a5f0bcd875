#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loadstone/custom_operator.h"
#include "loadstone/export.h"
#include "loadstone/graph_addition.h"

namespace loadstone {

class CompiledModel;
class CustomProvider;
class Profile;
class ProviderRegistry;
class Stream;
class ThreadPool;

enum class OptimizationLevel {
  None,   // Runs the nodes as the file has them.
  Basic,  // Folds constants and uses the CPU's fast layouts, but recognizes no patterns such as attention.
  All,
};

// Threads for several sessions to share. `count` is as in SessionOptions::threads.
LOADSTONE_API std::shared_ptr<ThreadPool> make_thread_pool(int count);

// The names that SessionOptions::disabled_passes takes, in the order in which they run.
LOADSTONE_API std::vector<std::string> pass_names();

// What a program changes in a model as it is read.
struct ModelOverrides {
  struct Initializer {
    Tensor tensor;          // Of the type and shape in the file.
    bool required = false;  // It is an error if the model has no initializer of this name.
    // The memory outlives the session, and each run reads it anew. See SessionOptions::pack_shared_initializers.
    bool shared = false;
  };
  std::map<std::string, Initializer> initializers;

  // Fixed sizes for the free axes that have these names, or these denotations in any letter case.
  std::map<std::string, int64_t> named_dimensions;
  std::map<std::string, int64_t> denoted_dimensions;

  // Files of external data, by the names that the model gives them. The bytes are not needed afterwards.
  std::map<std::string, std::span<const std::byte>> external_files;
  // Where the other files are, if not beside the model.
  std::filesystem::path external_folder;

  // Values that nodes of the main graph make. They become outputs too, so no fusion takes them away.
  std::vector<std::string> inner_outputs;

  // Applied in order, before all else. With these, a model of no bytes is an empty one.
  std::vector<GraphAddition> additions;
};

struct SessionOptions {
  // The threads that one run may use, the caller included. 0 means one for each core that the process may use.
  int threads = 0;
  // If set, `threads` is ignored.
  std::shared_ptr<ThreadPool> thread_pool;

  OptimizationLevel optimization = OptimizationLevel::All;
  std::vector<std::string> disabled_passes;

  // In order of preference, such as "vulkan" or "CUDAExecutionProvider". Each node goes to the first that can run it,
  // and the CPU takes what is left. Where it takes the place of a provider, there is a warning, or an error under
  // LOADSTONE_STRICT_PROVIDER=1.
  std::vector<std::string> providers;
  // By the names in `providers`. A GPU takes device_id, device_name, gpu_mem_limit and place_all, and CUDA also
  // user_compute_stream: a cudaStream_t as a decimal number, on which the session's runs are enqueued.
  std::map<std::string, std::map<std::string, std::string>> provider_options;

  // Session::placement lists the nodes even if the CPU is the only provider.
  bool records_placement = false;

  // For the nodes that draw random numbers and have no seed. Without it, they draw others in each session.
  std::optional<int64_t> seed;

  // Treats numbers under about 1e-38 as zero. That changes results, but such numbers can make a model much slower.
  bool flush_denormals = false;

  // A shared initializer that a product or convolution reads is copied at load, so no node sees later writes to it.
  bool pack_shared_initializers = true;
  // Refuses a model that declares another type or shape for a value than its nodes give.
  bool strict_shapes = false;
  // The past and present values of GroupQueryAttention are [batch, heads, head size, sequence] for the caller.
  bool transposed_value_caches = false;
  // Computes Gelu by its tanh approximation, at OptimizationLevel::All.
  bool approximate_gelu = false;
  // On a processor with bfloat16 instructions, the factors of products with weights and of attention are rounded to
  // that type, and their denormals count as zeros. Sums stay float32.
  bool bfloat16_products = false;

  // The most bytes of the host's memory for weights, runs, and the results that are still held. 0 means no limit.
  // A load or a run that needs more gives an error.
  size_t memory_limit = 0;

  // Receives warnings while the session is made. Without it, they go to standard error.
  std::function<void(std::string_view)> on_warning;

  ModelOverrides overrides;
  // They take the place of built-in operators of the same name.
  std::vector<CustomOperator> custom_operators;

  // Setting this flag from another thread makes the constructor give up, with ErrorCode::LoadCancelled.
  const std::atomic<bool>* cancel = nullptr;
  // As in RunOptions.
  std::function<bool()> should_stop;

  // A name that is no provider's is an error, and so is an option that one of our providers lacks. These make each a
  // warning.
  bool skips_unknown_providers = false;
  bool skips_unknown_provider_options = false;
  // Where the providers come from. Null means the built-in ones.
  const ProviderRegistry* provider_registry = nullptr;

  // By the names in `providers`, where they come before built-in ones. Each is called once for a session, and may
  // return null to be left out.
  std::map<std::string, std::function<std::shared_ptr<CustomProvider>()>> custom_providers;
  // Called while the session is made, once those have compiled their nodes.
  std::function<void(const CompiledModel&)> on_compiled;
};

struct RunOptions {
  // Setting this flag from another thread ends the run with an error.
  const std::atomic<bool>* cancel = nullptr;
  // Receives the time of each node.
  Profile* profile = nullptr;
  // Called on the caller's thread, about ten times a second. True cancels the run. It must not throw.
  std::function<bool()> should_stop;
  // Those of these outputs that the GPU makes stay there, to be a later run's inputs. With CUDA, the others go there
  // too, unless they are strings or no tensors. Tensor::clone() fetches one.
  std::vector<std::string> outputs_on_device;
  // A stream of one of the session's devices, on which that device's work is enqueued.
  Stream* stream = nullptr;
  // Whether the run returns only when the device is done. The default is that it does, unless it has `stream`.
  //
  // Otherwise it waits only for what the host must read, and results on the device are ready once the stream has come
  // that far. An error that the device finds then comes from Session::synchronize, or from a later run.
  std::optional<bool> waits;
  // Only custom providers read these.
  const std::map<std::string, std::string, std::less<>>* provider_options = nullptr;
};

}  // namespace loadstone
