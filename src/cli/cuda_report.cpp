#include "cli/cuda_report.h"

#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/platform/child_process.h"
#include "base/platform/files.h"
#include "base/platform/process.h"
#include "base/strings.h"
#include "loadstone/gpu.h"

namespace loadstone::cli {
namespace {

// A driver may print lines of its own.
constexpr std::string_view kSurveyMark = "CUDA survey: ";

Json json_of(const CudaSurvey& survey) {
  Json devices = Json::array();
  for (const CudaGpuInfo& device : survey.devices) {
    devices.push_back({{"name", device.name},
                       {"generation", device.generation},
                       {"compute_capability", device.compute_capability},
                       {"memory_bytes", device.memory_bytes},
                       {"refusal", text_or_null(device.refusal)}});
  }
  return {{"driver_version", text_or_null(survey.driver_version)},
          {"devices", devices},
          {"absence", text_or_null(survey.absence)}};
}

}  // namespace

int print_cuda_survey() {
  print(message("\n{}{}\n", kSurveyMark, json_of(survey_cuda()).dump()));
  return 0;
}

Json cuda_survey_from_child() {
  using End = platform::ChildResult::End;
  // Without the persistence daemon, each GPU takes seconds to start.
  constexpr std::chrono::seconds kLimit(60);
  const platform::ChildResult child = platform::run_child(
      {platform::text_of_path(platform::own_program()), std::string(kCudaSurveyCommand)}, {}, kLimit);
  for (const std::string& line : split(child.output, "\n")) {
    if (!line.starts_with(kSurveyMark)) continue;
    if (Json survey = Json::parse(line.substr(kSurveyMark.size()), nullptr, false); survey.is_object()) return survey;
  }
  if (child.end == End::NotStarted) return json_of({.absence = "the process that asks NVIDIA's driver does not start"});
  return json_of({.absence = message("NVIDIA's driver {} as it started. Install it again, and restart the machine",
                                     child.end == End::TimedOut ? "hung" : "ended the process")});
}

std::string cuda_survey_text(const Json& survey) {
  const auto text = [](const Json& field) { return field.is_null() ? "" : field.get<std::string>(); };
  std::vector<std::vector<std::string>> rows;
  for (const Json& device : survey["devices"]) {
    rows.push_back({text(device["name"]),
                    message("{} ({})", text(device["generation"]), text(device["compute_capability"])),
                    describe_bytes(device["memory_bytes"].get<int64_t>()),
                    device["refusal"].is_null() ? "Driver for CUDA " + text(survey["driver_version"])
                                                : "Not usable: " + text(device["refusal"])});
  }
  return message("\n{}\n{}{}", styled("GPUs through CUDA", Style::Heading), table(rows, "llrl"),
                 survey["absence"].is_null() ? "" : message("  None: {}.\n", trim(text(survey["absence"]), ".")));
}

}  // namespace loadstone::cli
