#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "loadstone/device.h"
#include "loadstone/export.h"
#include "loadstone/gpu.h"
#include "loadstone/metadata.h"
#include "loadstone/options.h"
#include "loadstone/value.h"
#include "loadstone/value_type.h"

namespace loadstone {

// A model that is ready to run. It never changes, any number of threads may run it at once, and a copy is another
// handle to the same session.
class LOADSTONE_API Session {
 public:
  // None of the model's files is needed afterwards.
  explicit Session(const std::filesystem::path& model, const SessionOptions& options = {});

  // The bytes are not needed afterwards.
  static Session from_bytes(std::span<const std::byte> model, const SessionOptions& options = {});

  const std::vector<ValueInfo>& inputs() const;
  // Inputs for which the model has a default value.
  const std::vector<ValueInfo>& overridable_inputs() const;
  const std::vector<ValueInfo>& outputs() const;
  const ModelMetadata& metadata() const;

  // Those that run a node, in order of preference, and then the CPU's.
  const std::vector<std::string>& providers() const;
  // One for each of those. It is null if the provider works in the host's memory.
  const std::vector<std::shared_ptr<const Device>>& devices() const;
  // That of the first provider that was opened and has one, even if it runs no node. May be null.
  std::shared_ptr<const Device> main_device() const;
  // Where an input or output needs no copy. Null for the host.
  const Device* device_of_input(const std::string& name) const;
  const Device* device_of_output(const std::string& name) const;
  // Whether a provider with memory of its own was asked for before the CPU, even if the CPU took its place.
  bool asked_for_device() const;
  const Placement& placement() const;
  DeviceStatistics device_statistics() const;
  int thread_count() const;
  // The part of loading that went into reading the model.
  std::chrono::nanoseconds reading_time() const;
  // How many nodes of each operator are left after optimization.
  const std::map<std::string, int64_t>& operator_counts() const;
  // How often each of the optimizer's rewrites applied, by "pass/rewrite". The names may change between releases.
  const std::map<std::string, int64_t>& rewrite_counts() const;

  // Returns the named outputs, or with no names all of them. The inputs are only read, and only during the call.
  // The results share no memory with the inputs, the session or one another.
  std::vector<Value> run(const std::vector<NamedValue>& inputs, const std::vector<std::string>& output_names = {},
                         const RunOptions& options = {}) const;

  // The same, but an output that holds a tensor is written into that tensor's memory, and must have the result's
  // type and shape. It may also be one of the inputs. An output that is None receives a new value.
  //
  // If one tensor is both the past and the present of a key-value cache, only its new positions are written. A run that
  // fails may have written those.
  void run_into(const std::vector<NamedValue>& inputs, std::span<NamedValue> outputs,
                const RunOptions& options = {}) const;

  // Waits for all work on the session's devices, and throws the first error of a run that did not wait.
  void synchronize() const;

 private:
  friend class Binding;
  struct State;

  // As run_into. `then` gets the run's stream, or null, before the run waits for it.
  void run_and_then(const std::vector<NamedValue>& inputs, std::span<NamedValue> outputs, const RunOptions& options,
                    const std::function<void(Stream*)>& then) const;

  explicit Session(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace loadstone
