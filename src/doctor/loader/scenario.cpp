#include "doctor/loader/scenario.h"

#include <deque>

#include "base/strings.h"
#include "doctor/loader/dll_import.h"
#include "doctor/machine/paths.h"
#include "doctor/vendors/hidden_loads.h"
#include "doctor/vendors/products.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

class ScenarioRunner {
 public:
  ScenarioRunner(const Machine& machine, const Scenario& scenario)
      : machine_(machine), scenario_(scenario), loader_(Loader::create(machine, scenario.host)) {}

  Process run() {
    process_ = loader_->start();
    for (const Request& request : scenario_.requests) submit(request);
    // Optional loads come last, so that a library which is needed by both a required and an optional load counts as
    // required.
    size_t next = 0;
    while (true) {
      for (; next < process_.modules.size(); ++next) follow(static_cast<int>(next));
      if (!followed_providers_ && contains(scenario_.provider, "/")) {
        load_providers(kNone, folder_of(scenario_.provider));
      } else if (!optional_.empty()) {
        const Request request = std::move(optional_.front());
        optional_.pop_front();
        load(request);
      } else {
        return std::move(process_);
      }
    }
  }

 private:
  void load(const Request& request) {
    request.method == Method::DllImport ? load_dll_import(*loader_, process_, request)
                                        : loader_->load(process_, request);
  }

  void submit(Request request) {
    if (same_library(base_name(request.name), scenario_.named)) request.optional = false;
    request.optional ? optional_.push_back(std::move(request)) : load(request);
  }

  void follow(int index) {
    const Module module = process_.modules[index];
    if (module.binary == nullptr || module.system) return;
    const Identity identity = identify(base_name(module.path));
    // Loadstone's library does not load ONNX Runtime's providers, even if they are in its folder.
    if (is_loadstone(*module.binary) && !contains(scenario_.provider, "/")) return;
    if (identity.role() == Role::Ort && !followed_providers_) load_providers(index, folder_of(module.path));
    load_mentioned(index, identity);
    for (const Import& import : module.binary->imports) {
      const std::string name = fold_case(import.library);
      const bool of_windows =
          matches(name, "api-*|ext-*|*.exe") || ships_with_windows(name) || module.binary->wine_builtin;
      if (!import.delayed || !machine_.windows() || of_windows) continue;
      submit({import.library, Method::Plain, Timing::Delayed, index, true, false, false, import.symbols});
    }
    if (!asked_for_driver_ && (identity.role() == Role::Cuda || identity.stem == "onnxruntime_providers_cuda")) {
      asked_for_driver_ = true;
      submit({machine_.windows() ? "nvcuda.dll" : "libcuda.so.1", Method::Plain, Timing::RunTime, index, true});
    }
  }

  void load_providers(int ort, const std::string& folder) {
    followed_providers_ = true;
    const std::string prefix = machine_.windows() ? "onnxruntime_providers_" : "libonnxruntime_providers_";
    const std::string suffix = machine_.windows() ? ".dll" : machine_.system == System::Linux ? ".so" : ".dylib";
    const auto file_of = [&](const std::string& provider) { return join_path(folder, prefix + provider + suffix); };
    const auto provider_in = [](const std::string& path) {
      return identify(base_name(path)).stem.substr(std::string_view("onnxruntime_providers_").size());
    };

    std::vector<std::string> providers;
    if (scenario_.provider.empty()) {
      for (const std::string& path : machine_.disk.match(folder, prefix + "?*" + suffix)) {
        // ONNX Runtime never asks for a copy that has been given a number, such as onnxruntime_providers_cuda_12.dll.
        if (role_of(path) == Role::Provider && machine_.disk.same(path, file_of(provider_in(path))))
          providers.push_back(provider_in(path));
      }
      std::erase(providers, "shared");
    } else {
      if (provider_in(scenario_.provider) == "tensorrt") providers.emplace_back("cuda");
      providers.push_back(provider_in(scenario_.provider));
    }
    if (providers.empty()) return;
    // A vendor's plug-in may have a provider's name, but needs none of ONNX Runtime's files.
    const auto is_plugin = [&](const std::string& provider) {
      const Binary& binary = machine_.disk.binary(file_of(provider));
      return binary.exports.has("CreateEpFactories") && !binary.exports.has("GetProvider");
    };
    if (!has(providers, "shared") && !std::ranges::all_of(providers, is_plugin))
      providers.insert(providers.begin(), "shared");

    // If the user asked about ONNX Runtime's own library, a failure in one of its providers is of secondary interest.
    const bool secondary = identify(scenario_.named).role() == Role::Ort;
    for (const std::string& provider : providers) {
      const bool optional = scenario_.provider.empty() && (secondary || contains(provider, "tensorrt"));
      submit({file_of(provider), Method::OwnFolderFirst, Timing::RunTime, ort, optional, true, provider == "shared"});
    }
  }

  void load_mentioned(int index, const Identity& parent) {
    const std::string path = process_.modules[index].path;
    const Binary& binary = *process_.modules[index].binary;
    for (const HiddenLoad& rule : hidden_loads()) {
      if (!matches(parent.stem, rule.parent) || (!rule.until.empty() && binary.version >= Version::in(rule.until)))
        continue;
      // A library may name several versions of one dependency, and any one of them satisfies it.
      std::map<std::string, std::vector<std::string>> children;
      for (const std::string& name : machine_.disk.mentions(path)) {
        const Identity child = identify(name);
        if (!matches(child.stem, rule.child) || child.stem == parent.stem) continue;
        if (child.number >= 0 || machine_.windows()) {
          children[child.stem].push_back(name);
        } else if (rule.appends_version && parent.number >= 0) {
          children[child.stem] = {name + "." + std::to_string(parent.number), name};
        }
      }
      for (const Import& import : binary.imports) children.erase(identify(import.library).stem);
      for (const auto& [stem, names] : children) {
        const std::string& name = first_loadable(index, names);
        if (!has(mentioned_, name)) submit({name, Method::Plain, Timing::RunTime, index, !rule.required});
        add_once(mentioned_, name);
      }
    }
  }

  // Returns the first name that would load. If none would, returns the one with the highest version, for the report.
  const std::string& first_loadable(int caller, const std::vector<std::string>& names) const {
    if (names.size() == 1) return names[0];
    for (const std::string& name : names) {
      Process simulation = process_;
      const int link = loader_->load(simulation, {name, Method::Plain, Timing::RunTime, caller});
      if (simulation.links[link].outcome == Outcome::Loaded) return name;
    }
    return *std::ranges::max_element(names, {}, [](const std::string& name) { return identify(name).number; });
  }

  const Machine& machine_;
  const Scenario& scenario_;
  std::unique_ptr<Loader> loader_;
  Process process_;
  std::deque<Request> optional_;
  std::vector<std::string> mentioned_;
  bool followed_providers_ = false;
  bool asked_for_driver_ = false;
};

}  // namespace

Simulation simulate(const Machine& machine, const Scenario& scenario) {
  return {scenario, ScenarioRunner(machine, scenario).run()};
}

bool same_library(std::string_view a, std::string_view b) {
  if (a.empty() || b.empty()) return false;
  const Identity first = identify(a);
  const Identity second = identify(b);
  const bool bare = !has_library_name(a) || !has_library_name(b);
  const bool stems =
      first.stem == second.stem || "lib" + first.stem == second.stem || first.stem == "lib" + second.stem;
  return stems && (bare || first.number == second.number);
}

}  // namespace loadstone::doctor
