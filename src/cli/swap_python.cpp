#include "cli/swap_python.h"

#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/strings.h"

namespace loadstone::cli {
namespace {

std::string names_text(const std::vector<doctor::Distribution>& distributions) {
  std::vector<std::string> names;
  names.reserve(distributions.size());
  for (const auto& distribution : distributions)
    names.push_back(distribution.spelled_name() + " " + distribution.version);
  return printable(join_words(names));
}

Json names_json(const std::vector<doctor::Distribution>& distributions) {
  Json names = Json::array();
  for (const auto& distribution : distributions)
    names.push_back({{"name", distribution.spelled_name()}, {"version", distribution.version}});
  return names;
}

}  // namespace

std::string python_swap_text(const doctor::Disk& disk, const doctor::PythonSwap& swap) {
  const std::string packages = printable(disk.spell(swap.environment.packages));
  if (swap.steps.empty()) return message("Keep onnxruntime in {}, which is this Loadstone already\n", packages);
  std::string text;
  if (!swap.replaced.empty()) text += message("Replace {} in {}\n", names_text(swap.replaced), packages);
  text += message("Add Loadstone to {} as {}\n", packages, names_text(swap.stand_ins));
  if (!swap.copied_package.empty())
    text += message("Copy Loadstone's package there from {}\n", printable(disk.spell(swap.copied_package)));
  for (const doctor::Distribution& old : swap.replaced) {
    const auto stand_in = std::ranges::find(swap.stand_ins, old.name, &doctor::Distribution::name);
    if (doctor::Version::in(stand_in->version) == doctor::Version::in(old.version)) continue;
    text += message(
        "\nThe version is raised, for packages that need a newer one. Installing {}=={} would bring Microsoft's "
        "back.\n",
        printable(old.spelled_name()), printable(old.version));
  }
  if (!swap.losses.empty()) text += message("\nThe environment will lose {}.\n", printable(join_words(swap.losses)));
  for (const doctor::PythonClient& client : swap.clients) {
    if (client.needs.empty()) continue;
    text += message("\n{} {} names {}, which Loadstone lacks. Its code that uses that will fail.\n",
                    styled("Warning:", Style::Doubtful), printable(client.name), join_words(client.needs));
  }
  return text;
}

Json python_swap_json(const doctor::Disk& disk, const doctor::PythonSwap& swap) {
  Json clients = Json::array();
  for (const auto& [name, modules, needs] : swap.clients)
    clients.push_back({{"name", name}, {"modules", modules}, {"needs", needs}});
  return {{"packages", disk.spell(swap.environment.packages)},
          {"replaced", names_json(swap.replaced)},
          {"stand_ins", names_json(swap.stand_ins)},
          {"copied_from", swap.copied_package.empty() ? Json() : Json(disk.spell(swap.copied_package))},
          {"loses", swap.losses},
          {"gpu", swap.gpus},
          {"clients", clients}};
}

std::vector<std::string> modules_that_import(const doctor::PythonSwap& swap) {
  std::vector<std::string> modules = {"onnxruntime"};
  for (const doctor::PythonClient& client : swap.clients) {
    for (const std::string& module : client.modules) add_once(modules, module);
  }
  std::erase_if(modules,
                [&](const std::string& module) { return !doctor::import_failure(swap.environment, module).empty(); });
  return modules;
}

void require_imports(const doctor::PythonSwap& swap, const std::vector<std::string>& modules) {
  for (const std::string& module : modules) {
    const std::string failure = doctor::import_failure(swap.environment, module);
    if (!failure.empty())
      fail_argument(
          "`import {}` worked before the swap, and fails after it: {}\nThe swap was taken back, so nothing was "
          "changed.",
          module, failure);
  }
}

}  // namespace loadstone::cli
