// An add-on that is built for another Node or Electron than the one that runs it.
#include "base/format.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"
#include "doctor/rules/owners.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

uint32_t number_after(const std::string& text, std::string_view label) {
  const size_t at = text.find(label);
  return at == text.npos ? 0 : Version::in(text.substr(at + label.size(), 8)).numbers[0];
}

// Its NODE_MODULE_VERSION. It is 0 if that is unknown, or for Node-API, which serves every release.
uint32_t module_version_of(const Disk& disk, const std::string& addon) {
  const Binary& binary = disk.binary(addon);
  const auto is_of_node_api = [](const std::string& symbol) { return symbol.starts_with("napi_"); };
  const auto imports_node_api = [&](const Import& import) {
    return std::ranges::any_of(import.symbols, is_of_node_api);
  };
  if (binary.exports.has_prefix("napi_register_module") ||
      std::ranges::any_of(binary.references, is_of_node_api, &Reference::name) ||
      std::ranges::any_of(binary.imports, imports_node_api))
    return 0;
  const std::vector<std::string> entries = binary.exports.names_with("node_register_module_v");
  if (!entries.empty()) return Version::in(entries[0]).numbers[0];
  return number_after(disk.read(join_path(folder_of(folder_of(addon)), "config.gypi")), "\"node_module_version\"");
}

uint32_t module_version_of_node(const Disk& disk, const std::string& node) {
  const std::string header = disk.read(join_path(folder_of(folder_of(node)), "include/node/node_version.h"));
  // Where the header defines it twice, the first is for embedders.
  const size_t last = header.rfind("#define NODE_MODULE_VERSION ");
  return last != header.npos ? number_after(header.substr(last), "VERSION ")
                             : node_module_version(disk.binary(node).version.numbers[0]);
}

std::string describe_release(uint32_t module_version) {
  const uint32_t release = node_release_of(module_version);
  return message("{}NODE_MODULE_VERSION {}{}", release > 0 ? message("Node {} (", release) : "", module_version,
                 release > 0 ? ")" : "");
}

// An import of node.exe binds to that file, even in a program that has Node built in under another name.
void check_import_of_node(const Evidence& evidence, std::vector<Problem>& problems) {
  const Disk& disk = evidence.disk();
  std::vector<std::string> hosts = disk.match(evidence.application.folder, "*.exe");
  hosts.push_back(evidence.application.host.program);
  std::erase_if(hosts, [&](const std::string& file) {
    const SymbolTable& exports = disk.binary(file).exports;
    return fold_case(base_name(file)) == "node.exe" ||
           !(exports.has("node_module_register") || exports.has("napi_module_register"));
  });
  evidence.for_each_dependency([&](const Dependency& dependency) {
    if (hosts.empty() || dependency.link().timing != Timing::Import || fold_case(dependency.library()) != "node.exe")
      return;
    Problem problem{Kind::LoaderPolicy,
                    dependency.severity(),
                    evidence.headline(dependency, 0),
                    {dependency.culprit()},
                    message("{} imports node.exe, but runs in {}.", dependency.asker(), base_name(hosts[0])),
                    "build it again with win_delay_load_hook set to true, or in CMake.js with its delay-load hook"};
    problem.reason = "node-abi|not-found|initializer";
    problems.insert(problems.begin(), std::move(problem));
  });
}

}  // namespace

void check_node(const Evidence& evidence, std::vector<Problem>& problems) {
  check_import_of_node(evidence, problems);
  const Disk& disk = evidence.disk();
  const Application& application = evidence.application;
  const bool of_electron = disk.is_folder(join_path(application.folder, "node_modules/electron"));
  const uint32_t host =
      of_electron
          ? Version::in(disk.read(join_path(application.folder, "node_modules/electron/abi_version"))).numbers[0]
          : module_version_of_node(disk, application.host.program);
  evidence.for_each_dependency([&](const Dependency& dependency) {
    if (dependency.link().timing != Timing::Start || dependency.module() == nullptr ||
        !dependency.library().ends_with(".node"))
      return;
    const std::string& addon = dependency.module()->path;
    const uint32_t built = module_version_of(disk, addon);
    const bool differs = built != 0 && (host != 0 ? built != host : of_electron && node_release_of(built) != 0);
    // A package with prebuilt add-ons has one for each release.
    const bool is_reported = application.failure.is("node-abi") && (addon == application.file || differs);
    if (!is_reported && (!differs || !matches(addon, "*/build/Release/*"))) return;
    if (built == 0 && application.failure.built_for_node == 0) return;

    const std::string runtime = of_electron            ? "this project's Electron has another"
                                : host != 0 && differs ? "this machine has " + describe_release(host)
                                                       : "the Node that ran it has another";
    Problem problem{Kind::WrongVersion,
                    dependency.severity(),
                    evidence.headline(dependency, 0),
                    {dependency.culprit({addon})},
                    message("{} is built for {}, and {}:", name_with_owner(evidence, addon),
                            describe_release(built != 0 ? built : application.failure.built_for_node), runtime)};
    problem.reason = "node-abi";
    set_fix(problem, message("build it again for that {}", of_electron ? "Electron" : "Node"),
            of_electron ? "npx electron-rebuild" : "npm rebuild");
    problems.push_back(std::move(problem));
  });
}

}  // namespace loadstone::doctor
