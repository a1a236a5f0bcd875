// src/runtime runs graphs. A Provider says which nodes it can run, and compiles a graph of those into an Executable.
//
// cpu/ is the CPU's provider, which runs the main graph and everything that no other takes. device/ divides a graph
// among the other providers, and has the planning that any device with its own memory needs. A session gets its
// providers from the registry in provider_registry.h.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/device.h"
#include "base/thread_pool.h"
#include "loadstone/gpu.h"
#include "loadstone/profile.h"
#include "optimize/optimizer.h"

namespace loadstone {

struct RunState {
  Threads threads;
  Profile* profile = nullptr;
  // The caller's. A partition gets it only if it is of the partition's device.
  Stream* stream = nullptr;
  // The run's caller waits for the stream, so a partition may as well, and report its own errors.
  bool waits = true;
};

// A graph that a provider has made ready. Any number of threads may run it at once.
class Executable {
 public:
  virtual ~Executable() = default;

  // Takes over one value per input, on the host or on the provider's device, and fills one per output.
  //
  // A result is on the host, unless its output came in as request_on_device() or as a tensor on the device. An output
  // that comes in as a tensor offers its memory, which may or may not be used. That overlaps no input, unless the two
  // are one of caches().
  //
  // With a stream, the work follows what is enqueued there, and may still be pending on return. Inputs on the host
  // have been read by then, and results on the host are whole.
  virtual void run(std::span<Value> inputs, std::span<Value> outputs, const RunState& state) const = 0;

  // The inputs that it can update in place, each with the output that is its next version.
  virtual std::span<const CachePorts> caches() const { return {}; }
};

// A provider's answer about one node. Each set of inputs has a bit for each of the first 32.
struct Claim {
  // What the node does to numbers, which decides where 16 bits are enough for them.
  enum class Role : uint8_t { Computes, Reduces, Copies, Converts };

  std::string refusal;          // Why it cannot run the node. Empty if it can.
  bool is_heavy = false;        // Running it on the device repays copies there and back.
  uint32_t host_inputs = 0;     // It needs their elements on the host.
  uint32_t per_run_inputs = 0;  // Those of the host inputs that it reads in each run. A plan depends on the others.
  uint32_t factor_inputs = 0;   // It only multiplies and sums them, in float32.
  Role role = Role::Computes;

  static bool has(uint32_t inputs, size_t input) { return input < 32 && (inputs >> input & 1) != 0; }
  bool needs_on_host(size_t input) const { return has(host_inputs, input); }
};

// What compiling may use. The registry outlives the executable, and the rest does not.
struct CompileContext {
  const Registry& registry;
  const Optimizer& optimizer;
  const Threads& threads;
};

// Something that runs nodes, for one session.
class Provider {
 public:
  enum class GraphForm {
    // The file's own nodes, with model functions inlined and Constant nodes turned into constants. Their variables have
    // what the file declares, and the types and ranks that could be inferred.
    AsWritten,
    // After upgrades, expansions and the fusions that suit every device, and before any change of layout. Beside the
    // nodes that it claims, a partition may have others that read no result of those but its shape.
    Fused,
  };

  virtual ~Provider() = default;

  virtual std::string_view name() const = 0;
  // Where its tensors live. Null for the host.
  virtual std::shared_ptr<const Device> device() const = 0;
  virtual GraphForm graph_form() const { return GraphForm::Fused; }

  virtual Claim claim(const Node& node, const Registry& registry) const = 0;
  // The nodes that a node which it claims stands for, if it has made that itself. Empty for any other.
  virtual std::vector<NodePlacement> members_of(const Node& /*node*/) const { return {}; }
  // May change the graph, and take its constants. The result may use the provider, but not the graph.
  virtual std::unique_ptr<Executable> compile(Graph& partition, const CompileContext& context) const = 0;

  // Encloses each run of its session.
  virtual void enclose_run(const RunOptions& /*options*/, FunctionRef<void()> run) const { run(); }
  // The one that the request named for the session's runs. May be null.
  virtual Stream* stream() const { return nullptr; }
  // Waits for the runs that did not, and throws the first of their errors.
  virtual void finish_runs() const {}
  // What the user should know of the claims so far, as a clause. Empty if all is well.
  virtual std::string complaint() const { return ""; }
  // Why it runs some nodes by a slower way than the device should allow. Empty if there is no such fault.
  virtual std::string slowdown() const { return ""; }

  virtual DeviceStatistics statistics() const { return {}; }
};

}  // namespace loadstone
