#include <cmath>
#include <nlohmann/json.hpp>

#include "base/type_set.h"
#include "cli/inputs.h"
#include "cli/json_values.h"
#include "cli/output_files.h"

namespace loadstone::cli {
namespace {

// Values with more elements or items are cut short in text.
constexpr int64_t kMostShown = 12;

std::string statistics_of(const Tensor& tensor) {
  const Tensor values = tensor.cast(ElementType::Float64);
  double least = NAN;
  double greatest = NAN;
  double sum = 0;
  int64_t numbers = 0;
  for (const double value : values.elements<double>()) {
    if (std::isnan(value)) continue;
    least = std::fmin(least, value);
    greatest = std::fmax(greatest, value);
    sum += value;
    ++numbers;
  }
  return message("min {:.7g}, max {:.7g}, mean {:.7g}{}", least, greatest, sum / static_cast<double>(numbers),
                 numbers < values.size() ? message(", {} NaN", values.size() - numbers) : "");
}

std::string preview(const Value& value, const std::string& indent) {
  if (value.kind() == Value::Kind::Sequence) {
    const std::vector<Value>& items = value.sequence().items;
    std::string text;
    for (int64_t i = 0; i < std::min(std::ssize(items), ptrdiff_t{kMostShown}); ++i) text += preview(items[i], indent);
    return std::ssize(items) > kMostShown ? text + indent + "...\n" : text;
  }
  if (value.is_tensor() && value.tensor().size() == 0) return indent + "[]\n";
  if (!value.is_tensor() || value.tensor().size() <= kMostShown)
    return indent + printable(json_text(json_from_value(value))) + "\n";

  const Tensor& tensor = value.tensor();
  std::string first = printable(json_text(json_elements(tensor, kMostShown / 2)));
  first.insert(first.size() - 1, ",...");
  const bool has_order = tensor.type() != ElementType::String && !kComplex.has(tensor.type());
  return indent + first + "\n" + (has_order ? indent + statistics_of(tensor) + "\n" : "");
}

}  // namespace

int run_command(const Arguments& arguments) {
  const Session session = open_session(arguments);
  const std::vector<NamedValue> inputs = gather_inputs(session, arguments, arguments.random);
  std::vector<NamedValue> outputs;
  for (const std::string& name : arguments.output_names) outputs.push_back({name, {}});
  if (outputs.empty()) {
    for (const ValueInfo& output : session.outputs()) outputs.push_back({output.name, {}});
  }
  session.run_into(inputs, outputs);

  const bool saves = !arguments.output_folder.empty();
  const std::vector<std::string> files =
      saves ? save_outputs(outputs, arguments.output_folder, arguments.output_format) : std::vector<std::string>();
  Json entries = Json::array();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [name, value] = outputs[i];
    if (arguments.json) {
      Json& entry = entries.emplace_back(Json{{"name", name}});
      entry.update(json_layout(value));
      entry[saves ? "file" : "value"] = saves ? Json(files[i]) : json_from_value(value);
    } else {
      print(message("{}: {}{}\n{}", styled(printable(name), Style::Heading), value,
                    saves ? ", saved in " + printable(files[i]) : "", preview(value, "  ")));
    }
  }
  if (arguments.json) print_json({{"outputs", std::move(entries)}});
  return kSuccess;
}

}  // namespace loadstone::cli
