#include "ort_api/run_options.h"
#include "ort_api/table.h"
#include "ort_api/values.h"

namespace loadstone::ort_api {
namespace {

// One call of Run or RunAsync. It holds its own handles, so only the array of results must outlive the call.
class Run {
 public:
  Run(const char* const* input_names, const ValueHandle* const* inputs, size_t input_count,
      const char* const* output_names, size_t output_count, ValueHandle** results)
      : results_(array_of(results, output_count, "outputs")) {
    pointers_of(input_names, input_count, "input names");
    pointers_of(inputs, input_count, "inputs");
    if (pointers_of(output_names, output_count, "output names").empty())
      fail_argument("no output was asked for. Name at least one.");
    inputs_.reserve(input_count);
    for (size_t i = 0; i < input_count; ++i) inputs_.push_back({input_names[i], inputs[i]->value});
    outputs_.reserve(output_count);
    for (size_t i = 0; i < output_count; ++i) {
      const bool has_memory = results[i] != nullptr && results[i]->value.is_tensor();
      outputs_.push_back({output_names[i], has_memory ? results[i]->value : Value()});
    }
  }

  std::span<ValueHandle*> results() const { return results_; }

  // After a failure, the array of results is as it was.
  void perform(const SessionHandle& handle, const RunSettings* settings) {
    run_with(handle, settings, [&](const RunOptions& options, const std::vector<NamedValue>& more_inputs) {
      inputs_.insert(inputs_.end(), more_inputs.begin(), more_inputs.end());
      handle.session.run_into(inputs_, outputs_, options);
    });
    std::vector<std::unique_ptr<ValueHandle>> made;
    made.reserve(outputs_.size());
    for (NamedValue& output : outputs_) made.push_back(make_output_handle(std::move(output), handle.session.outputs()));
    for (size_t i = 0; i < made.size(); ++i) {
      if (results_[i] == nullptr) {
        results_[i] = made[i].release();
      } else if (!results_[i]->value.is_tensor()) {
        *results_[i] = std::move(*made[i]);
      }
    }
  }

 private:
  std::vector<NamedValue> inputs_;
  std::vector<NamedValue> outputs_;
  std::span<ValueHandle*> results_;
};

// The callback may release the session, the values and their allocators, so nothing of the run is left by then.
void run_and_report(Run& run, const SessionHandle& handle, const RunSettings* settings, RunCallback callback,
                    void* state) {
  const std::span<ValueHandle*> results = run.results();
  Status* status = nullptr;
  try {
    Run(std::move(run)).perform(handle, settings);
  } catch (...) {
    status = status_of_exception();
  }
  notify_client(callback, state, results.data(), status == nullptr ? results.size() : 0, status);
}

}  // namespace

void add_run_functions(Table& table) {
  table.add<Slot::Run>([](const SessionHandle& handle, const RunSettings* settings, const char* const* input_names,
                          const ValueHandle* const* inputs, size_t input_count, const char* const* output_names,
                          size_t output_count, ValueHandle** results) {
    Run(input_names, inputs, input_count, output_names, output_count, results).perform(handle, settings);
  });
  table.add<Slot::RunAsync>([](SessionHandle& handle, const RunSettings* settings, const char* const* input_names,
                               const ValueHandle* const* inputs, size_t input_count, const char* const* output_names,
                               size_t output_count, ValueHandle** results, RunCallback callback, void* state) {
    if (callback == nullptr) fail_argument("an asynchronous run needs a callback.");
    handle.asynchronous_runs.post(
        [=, &handle, run = Run(input_names, inputs, input_count, output_names, output_count, results)]() mutable {
          run_and_report(run, handle, settings, callback, state);
        });
  });
}

}  // namespace loadstone::ort_api
