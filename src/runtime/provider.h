#pragma once

#include <memory>
#include <span>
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

  // Takes over one value per input, with its tensors on the provider's device, and fills one per output.
  // An output that holds a tensor offers that memory, which may or may not be used.
  virtual void run(std::span<Value> inputs, std::span<Value> outputs, const RunState& state) const = 0;
};

// Something that runs nodes: the CPU, or a GPU.
class Provider {
 public:
  virtual ~Provider() = default;

  virtual std::string_view name() const = 0;

  // Where its tensors live. Null for the host.
  virtual const Device* device() const = 0;

  // Asked after the fusions that suit every device, and before any change of layout.
  virtual bool can_run(const Node& node) const = 0;

  // May change the graph, and take its constants. The result may use the provider, but not the graph.
  virtual std::unique_ptr<Executable> compile(Graph& part) const = 0;
};

}  // namespace loadstone
