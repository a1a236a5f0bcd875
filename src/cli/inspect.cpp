#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/platform/files.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/gpu_report.h"
#include "cli/providers.h"
#include "loadstone/loadstone.h"

namespace loadstone::cli {
namespace {

// A tensor's shape has a number, a name or null for each axis.
Json json_ports(const std::vector<ValueInfo>& ports) {
  Json entries = Json::array();
  for (const auto& [name, type] : ports) {
    Json shape;
    if (type.shape) {
      shape = Json::array();
      for (const Dimension& axis : *type.shape)
        shape.push_back(axis.is_fixed() ? Json(axis.size) : axis.name.empty() ? Json() : Json(axis.name));
    }
    const bool is_tensor = type.kind == ValueType::Kind::Tensor;
    entries.push_back(
        {{"name", name}, {"type", is_tensor ? std::string(name_of(type.element)) : to_string(type)}, {"shape", shape}});
  }
  return entries;
}

Json json_summary(const ModelSummary& summary) {
  const ModelMetadata& metadata = summary.metadata;
  return {
      {"ir_version", metadata.ir_version},       {"opsets", metadata.opsets},
      {"producer_name", metadata.producer_name}, {"producer_version", metadata.producer_version},
      {"properties", metadata.properties},       {"file_bytes", summary.file_bytes},
      {"weight_count", summary.weight_count},    {"weight_bytes", summary.weight_bytes},
      {"inputs", json_ports(summary.inputs)},    {"outputs", json_ports(summary.outputs)},
      {"operators", summary.operator_counts},    {"missing_operators", summary.missing_operators},
      {"can_run", summary.refusal.empty()},      {"refusal", summary.refusal.empty() ? Json() : Json(summary.refusal)}};
}

std::string port_section(std::string_view heading, const std::vector<ValueInfo>& ports) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(ports.size());
  for (const auto& [name, type] : ports) rows.push_back({printable(name), to_string(type)});
  return message("\n{}\n{}", styled(heading, Style::Heading), rows.empty() ? "  none\n" : table(rows, "ll"));
}

std::string operator_section(const ModelSummary& summary) {
  std::vector<std::pair<std::string, int64_t>> counts(summary.operator_counts.begin(), summary.operator_counts.end());
  std::ranges::stable_sort(counts, std::greater(), &std::pair<std::string, int64_t>::second);
  std::vector<std::vector<std::string>> rows;
  int64_t total = 0;
  for (const auto& [name, count] : counts) {
    rows.push_back({message("{}", count), printable(name)});
    total += count;
  }
  return message("\n{} ({} nodes)\n{}", styled("Operators", Style::Heading), total, table(rows, "rl"));
}

std::string text_summary(const std::string& path, const ModelSummary& summary) {
  const ModelMetadata& metadata = summary.metadata;
  std::vector<std::string> opsets;
  opsets.reserve(metadata.opsets.size());
  for (const auto& [domain, version] : metadata.opsets) opsets.push_back(message("{} {}", printable(domain), version));
  std::vector<std::vector<std::string>> facts = {
      {"File", describe_bytes(summary.file_bytes)},
      {"Weights", message("{} values, {}", summary.weight_count, describe_bytes(summary.weight_bytes))},
      {"Opsets", message("{} (IR version {})", join_words(opsets), metadata.ir_version)},
  };
  if (!metadata.producer_name.empty())
    facts.push_back({"Made by", printable(metadata.producer_name + " " + metadata.producer_version)});

  const std::string verdict = summary.refusal.empty()
                                  ? styled("Loadstone can run this model.", Style::Good)
                                  : styled("Loadstone cannot run this model: ", Style::Bad) + summary.refusal;
  return message("{}\n{}{}{}{}\n{}\n", styled(printable(path), Style::Heading), table(facts, "ll"),
                 port_section("Inputs", summary.inputs), port_section("Outputs", summary.outputs),
                 operator_section(summary), verdict);
}

// Links to folders are not followed.
std::vector<std::string> models_below(const std::string& folder) {
  namespace fs = std::filesystem;
  std::vector<std::string> models;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(platform::system_path_from_text(folder), error);
       !error && entry != end(entry); entry.increment(error)) {
    const std::string path = platform::text_of_path(entry->path());
    std::error_code unreadable;
    if (matches(lower_case(path), "*.onnx|*.ort") && !entry->is_directory(unreadable)) models.push_back(path);
  }
  if (error) throw UsageError(message("{} cannot be searched: {}.", in_quotes(folder), error.message()));
  if (models.empty()) throw UsageError(message("{} is a folder with no .onnx or .ort file in it.", in_quotes(folder)));
  std::ranges::sort(models);
  return models;
}

int inspect_folder(const Arguments& arguments) {
  if (arguments.provider != "cpu" || !arguments.provider_library.empty())
    throw UsageError("--provider shows the nodes of one model. Name its file.");
  Json models = Json::array();
  std::vector<std::vector<std::string>> rows;
  size_t runnable = 0;
  for (const std::string& path : models_below(arguments.model)) {
    ModelSummary summary;
    try {
      summary = inspect_model(platform::path_from_text(path));
    } catch (const Error& error) {
      summary.refusal = error.what();
    }
    runnable += summary.refusal.empty() ? 1 : 0;
    models.emplace_back(Json{{"path", path}}).update(json_summary(summary));
    rows.push_back({printable(path), describe_bytes(summary.weight_bytes),
                    summary.refusal.empty() ? styled("can run", Style::Good)
                                            : styled("cannot run: ", Style::Bad) + summary.refusal});
  }
  arguments.json ? print_json({{"models", models}})
                 : print(message("{}\nLoadstone can run {} of the {} {} found.\n", table(rows, "lrl"), runnable,
                                 rows.size(), rows.size() == 1 ? "model" : "models"));
  return runnable == rows.size() ? kSuccess : kModelAtFault;
}

}  // namespace

int inspect_command(const Arguments& arguments) {
  std::error_code absent;
  if (std::filesystem::is_directory(platform::system_path_from_text(arguments.model), absent))
    return inspect_folder(arguments);
  const std::filesystem::path model = platform::path_from_text(arguments.model);
  ModelSummary summary = inspect_model(model);
  std::optional<Placement> placement;
  if (!arguments.provider_library.empty() || (arguments.provider != "cpu" && summary.refusal.empty())) {
    // A plug-in may take the nodes for which Loadstone alone would refuse the model.
    placement = place_model(model, with_providers({}, arguments));
    summary.refusal.clear();
    summary.missing_operators.clear();
  }
  if (arguments.json) {
    Json report = json_summary(summary);
    if (placement) report["placement"] = placement_json(*placement);
    print_json(report);
  } else {
    print(text_summary(arguments.model, summary) + (placement ? placement_text(*placement) : ""));
  }
  return summary.refusal.empty() ? kSuccess : kModelAtFault;
}

}  // namespace loadstone::cli
