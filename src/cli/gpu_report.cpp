#include "cli/gpu_report.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/format.h"

namespace loadstone::cli {
namespace {

using Site = NodePlacement::Site;

}  // namespace

std::string survey_text(const GpuSurvey& survey) {
  std::vector<std::vector<std::string>> rows;
  for (const GpuInfo& device : survey.devices) {
    rows.push_back({device.name, std::string(name_of(device.kind)), describe_bytes(device.memory_bytes),
                    device.refusal.empty() ? "Vulkan " + device.vulkan_version : "Not usable: " + device.refusal});
  }
  return message("\n{}\n{}{}", styled("GPUs through Vulkan", Style::Heading), table(rows, "llrl"),
                 survey.absence.empty() ? "" : message("  None: {}.\n", survey.absence));
}

Json survey_json(const GpuSurvey& survey) {
  Json devices = Json::array();
  for (const GpuInfo& device : survey.devices) {
    devices.push_back({{"name", device.name},
                       {"kind", name_of(device.kind)},
                       {"vendor_id", device.vendor_id},
                       {"vulkan_version", device.vulkan_version},
                       {"memory_bytes", device.memory_bytes},
                       {"refusal", text_or_null(device.refusal)}});
  }
  return {{"devices", devices}, {"absence", text_or_null(survey.absence)}};
}

std::string placement_text(const Placement& placement) {
  if (placement.device.empty()) return "\nThere is no GPU to use, so every node runs on the CPU.\n";
  struct Kind {
    int64_t count = 0;
    std::string first;
  };
  std::map<Site, std::map<std::pair<std::string, std::string>, Kind>> kinds;
  std::map<Site, int64_t> totals;
  for (const NodePlacement& node : placement.nodes) {
    ++totals[node.site];
    Kind& kind = kinds[node.site][{node.op_type, node.reason}];
    if (kind.count++ == 0) kind.first = node.name;
  }
  const auto section = [&](Site site, const std::string& heading) {
    std::vector<std::vector<std::string>> rows;
    for (const auto& [key, kind] : kinds[site]) {
      rows.push_back({message("{}", kind.count), printable(key.first),
                      site == Site::Cpu ? message("{}, as in {}", key.second, in_quotes(kind.first)) : ""});
    }
    return message("\n{} ({} nodes)\n{}", styled(heading, Style::Heading), totals[site], table(rows, "rll"));
  };
  return section(Site::Device, message("On {}, in {} {}", placement.device, placement.parts,
                                       placement.parts == 1 ? "part" : "parts")) +
         section(Site::Cpu, "On the CPU") +
         message("\n{} more nodes only compute with shapes and constants, on the CPU.\n",
                 totals[Site::ShapeArithmetic]);
}

Json placement_json(const Placement& placement) {
  Json nodes = Json::array();
  for (const NodePlacement& node : placement.nodes) {
    nodes.push_back({{"name", node.name},
                     {"operator", node.op_type},
                     {"site", name_of(node.site)},
                     {"reason", text_or_null(node.reason)}});
  }
  return {{"device", text_or_null(placement.device)}, {"parts", placement.parts}, {"nodes", nodes}};
}

}  // namespace loadstone::cli
