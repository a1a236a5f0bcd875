#include "loadstone/binding.h"

#include "base/strings.h"
#include "session/results.h"
#include "session/signature.h"

namespace loadstone {
namespace {

void set_named(std::vector<NamedValue>& values, const std::string& name, Value value) {
  const auto found = std::ranges::find(values, name, &NamedValue::name);
  (found != values.end() ? *found : values.emplace_back(NamedValue{name})).value = std::move(value);
}

bool declares(const std::vector<ValueInfo>& infos, const std::string& name) {
  return std::ranges::find(infos, name, &ValueInfo::name) != infos.end();
}

// Whether someone else holds the earlier result, and the new one fits it.
bool is_watched(const Value& earlier, const Value& result) {
  return earlier.is_tensor() && result.is_tensor() && earlier.tensor().storage().owner.use_count() > 1 &&
         earlier.tensor().type() == result.tensor().type() && earlier.tensor().shape() == result.tensor().shape();
}

}  // namespace

void Binding::bind_input(const std::string& name, Value value) {
  if (!declares(session_.inputs(), name) && !declares(session_.overridable_inputs(), name))
    fail_unknown_name("input", name, session_.inputs());
  set_named(inputs_, name, std::move(value));
}

void Binding::bind_output(const std::string& name, Value value) {
  set_named(targets_, name, value);
  try {
    set_named(results_, name, std::move(value));
  } catch (...) {
    targets_.resize(results_.size());  // A run pairs the two lists by position.
    throw;
  }
  std::erase(outputs_on_device_, name);
}

void Binding::bind_output_to_device(const std::string& name) {
  bind_output(name);
  outputs_on_device_.push_back(name);
}

void Binding::clear_input(const std::string& name) {
  std::erase_if(inputs_, [&](const NamedValue& input) { return input.name == name; });
}

void Binding::clear_outputs() {
  targets_.clear();
  results_.clear();
  outputs_on_device_.clear();
}

void Binding::run(const RunOptions& options, const std::vector<NamedValue>& more_inputs) {
  std::vector<NamedValue> inputs = inputs_;
  inputs.insert(inputs.end(), more_inputs.begin(), more_inputs.end());
  std::vector<NamedValue> outputs = targets_;
  RunOptions own_options = options;
  for (const std::string& name : outputs_on_device_) add_once(own_options.outputs_on_device, name);
  session_.run_and_then(inputs, outputs, own_options, [&](Stream* stream) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (is_watched(results_[i].value, outputs[i].value)) {
        deliver(outputs[i].value, results_[i], stream);
      } else {
        results_[i].value = std::move(outputs[i].value);
      }
    }
  });
}

}  // namespace loadstone
