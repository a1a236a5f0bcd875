#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/device.h"
#include "base/thread_pool.h"
#include "graph/graph.h"
#include "loadstone/profile.h"
#include "loadstone/value.h"

namespace loadstone {

struct RunState {
  Threads threads;
  Profile* profile = nullptr;
};

// A graph that a provider has made ready. Any number of threads may run it at once.
class Executable {
 public:
  virtual ~Executable() = default;

  // Takes over one value per input, on the host or on the provider's device, and fills one per output. An output that
  // holds a tensor offers that memory, which may or may not be used. Results are on the host, unless that was a
  // wish_for() the device.
  virtual void run(std::span<Value> inputs, std::span<Value> outputs, const RunState& state) const = 0;
};

// A provider's answer about one node.
struct Claim {
  static constexpr size_t kMostHostInputs = 32;

  std::string refusal;       // Why it cannot run the node. Empty if it can.
  bool is_heavy = false;     // Running it on the device repays copies there and back.
  uint32_t host_inputs = 0;  // A bit for each input whose elements it needs on the host, to plan.

  bool needs_on_host(size_t input) const { return input < kMostHostInputs && (host_inputs >> input & 1) != 0; }
};

// Something that runs nodes: the CPU, or a GPU.
class Provider {
 public:
  virtual ~Provider() = default;

  virtual std::string_view name() const = 0;

  // Where its tensors live. Null for the host.
  virtual const Device* device() const = 0;

  // Asked after the fusions that suit every device, and before any change of layout.
  virtual Claim claim(const Node& node) const = 0;

  // May change the graph, and take its constants. The result may use the provider, but not the graph. Beside nodes
  // that it has claimed, a part may have others that read no result of those but its shape.
  virtual std::unique_ptr<Executable> compile(Graph& part) const = 0;
};

}  // namespace loadstone
