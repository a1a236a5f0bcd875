// How a run's results reach the caller.
#pragma once

#include <span>

#include "loadstone/options.h"
#include "runtime/provider.h"
#include "session/signature.h"

namespace loadstone {

// The outputs of one run.
class Results {
 public:
  // Decides which of the caller's memory the executable may write while it runs. Memory that is also an input, or
  // another output, is written only afterwards, unless it is one of `caches`.
  Results(const Signature& signature, std::span<const CachePorts> caches, std::span<const Value> arguments,
          std::span<NamedValue> outputs, const RunOptions& options, Stream* stream);

  // One for each output of the graph, for Executable::run.
  std::span<Value> slots() { return slots_; }

  // After the run: gives each of the caller's outputs its result, in memory that nothing else holds. If the main
  // device has addresses, the caller may use those of any result that it asked for there, so the host's go there too.
  void deliver_all(const Device* main_device);

 private:
  void offer(size_t slot, const NamedValue& output, std::span<const CachePorts> caches,
             std::span<const Value> arguments);

  const Signature& signature_;
  std::span<NamedValue> outputs_;
  const RunOptions& options_;
  Stream* stream_;
  std::vector<Value> slots_;
  std::vector<CachePorts> shared_caches_;
};

// Copies a result into the tensor that the caller gave for it, unless it was computed there.
void deliver(const Value& result, NamedValue& output, Stream* stream);

}  // namespace loadstone
