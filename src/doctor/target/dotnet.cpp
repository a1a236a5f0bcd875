#include <map>

#include "base/format.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/loader/dll_import.h"
#include "doctor/machine/paths.h"
#include "doctor/target/application.h"
#include "doctor/vendors/products.h"

namespace loadstone::doctor {
namespace {

// Returns the runtime identifiers that apply to the process, most specific first.
std::vector<std::string> runtime_identifiers(const Machine& machine, Architecture architecture) {
  std::vector<std::string> systems = split(machine.windows() ? "win10 win81 win8 win7 win" : "linux unix", " ");
  if (machine.system == System::MacOs) systems = {"osx", "osx.10.14", "unix"};
  if (machine.system == System::Linux && machine.linux_loader(architecture).library == CLibrary::Musl) {
    systems.insert(systems.begin(), {"alpine", "linux-musl"});
  }
  std::vector<std::string> identifiers;
  for (const std::string& system : systems)
    identifiers.insert(identifiers.end(), {system + "-" + architecture_name(architecture), system});
  identifiers.emplace_back("any");
  return identifiers;
}

// Returns "App" for an application with App.runtimeconfig.json, or else with App.deps.json.
std::string application_stem(const Disk& disk, const Application& application) {
  const std::string program = application.host.program;
  for (const std::string_view suffix : {".runtimeconfig.json", ".deps.json"}) {
    std::vector<std::string> stems;
    for (const std::string& file : disk.match(application.folder, "*" + std::string(suffix))) {
      stems.push_back(file.substr(0, file.size() - suffix.size()));
    }
    for (const std::string& stem : stems) {
      if (disk.same(program, stem) || disk.same(program, stem + ".exe") || disk.same(application.file, stem + ".dll"))
        return stem;
    }
    if (!stems.empty()) return stems[0];
  }
  return "";
}

std::string entry_assembly(const Disk& disk, const Application& application) {
  if (disk.binary(application.host.program).managed) return application.host.program;
  const std::string stem = application_stem(disk, application);
  return stem.empty() ? stem : stem + ".dll";
}

// Returns Unknown if the assembly takes the architecture of whichever program loads it.
Architecture architecture_for_assembly(const Machine& machine, const Binary& assembly) {
  if (!assembly.managed) return Architecture::Unknown;
  if (!assembly.managed->any_cpu) return assembly.architecture;
  if (!assembly.program) return Architecture::Unknown;
  if (assembly.managed->prefers_32_bit) return Architecture::X86;
  return machine.architecture == Architecture::Unknown ? Architecture::X64 : machine.architecture;
}

struct Invoked {
  std::string asker;
  std::vector<std::string> entry_points;
};

std::map<std::string, Invoked> invoked_libraries(const Disk& disk, const std::string& folder,
                                                 const std::string& entry) {
  std::vector<std::string> assemblies = disk.match(folder, "*.dll");
  assemblies.insert(assemblies.begin(), entry);
  std::map<std::string, Invoked> libraries;
  for (const std::string& path : assemblies) {
    if (base_name(path).starts_with("System.") || !disk.binary(path).managed) continue;
    for (const PlatformInvoke& invoke : disk.binary(path).managed->invokes) {
      if (invoke.library.empty() || invoke.library != base_name(invoke.library)) continue;
      libraries.try_emplace(invoke.library, base_name(path)).first->second.entry_points.push_back(invoke.entry_point);
    }
  }
  return libraries;
}

}  // namespace

Host dotnet_host_for(const Machine& machine, const Application& application, Architecture architecture) {
  Host host = application.host;
  host.architecture = architecture;
  host.native_folders.clear();
  if (host.kind == HostKind::DotNetFramework) return host;
  const std::vector<std::string> identifiers = runtime_identifiers(machine, architecture);
  if (application.deps) {
    for (const NativeAsset& asset : application.deps->assets_for(identifiers)) {
      const std::string folder = folder_of(normal_path(join_path(application.folder, asset.path)));
      if (folder != application.folder && is_within(folder, application.folder)) add_once(host.native_folders, folder);
    }
  } else {
    for (const std::string& identifier : identifiers) {
      if (host.native_folders.empty())
        host.native_folders = machine.disk.match(application.folder, "runtimes/" + identifier + "/native");
    }
  }
  return host;
}

void describe_dotnet_host(const Machine& machine, Application& application) {
  const Disk& disk = machine.disk;
  Host& host = application.host;
  host.assembly_folder = application.folder;
  const std::string stem = application_stem(disk, application);
  if (const std::string file = stem + ".deps.json"; !stem.empty() && disk.is_file(file)) {
    application.deps = read_deps_json(disk.read(file));
    if (!application.deps)
      application.notes.push_back(message("{} is not valid JSON, so .NET will not start.", disk.spell(file)));
  }
  if (!application.deps && host.kind == HostKind::DotNet && disk.is_folder(join_path(application.folder, "runtimes"))) {
    application.notes.emplace_back(
        "Without a deps.json to read, doctor takes it that .NET searches runtimes/*/native.");
  }
  if (host.program.empty()) {
    std::vector<std::string> programs{machine.windows() ? stem + ".exe" : stem};
    if (stem.empty() && machine.windows()) programs = disk.match(application.folder, "*.exe");
    std::ranges::stable_partition(programs,
                                  [&](const std::string& path) { return disk.binary(path).managed.has_value(); });
    const bool for_this_system =
        !programs.empty() && (disk.binary(programs[0]).format == Format::Pe) == machine.windows();
    if (for_this_system && disk.binary(programs[0]).program) host.program = disk.look(programs[0]).path;
  }

  const Binary& program = disk.binary(host.program);
  Architecture architecture = program.managed ? architecture_for_assembly(machine, program) : program.architecture;
  if (architecture == Architecture::Unknown) {
    const Binary& entry = disk.binary(entry_assembly(disk, application));
    if (entry.managed && !entry.managed->any_cpu) architecture = entry.architecture;
  }
  host = dotnet_host_for(machine, application, architecture);
}

std::vector<Request> dotnet_requests(const Machine& machine, const Application& application, const Host& host) {
  const Disk& disk = machine.disk;
  const std::string entry = entry_assembly(disk, application);
  std::map<std::string, Invoked> libraries = invoked_libraries(disk, application.folder, entry);
  const auto add_library = [&](const std::string& name, const std::string& asker) {
    const bool known =
        std::ranges::any_of(libraries, [&](const auto& other) { return same_library(other.first, name); });
    if (!known) libraries[name] = {asker};
  };

  const std::vector<NativeAsset> listed = application.deps ? application.deps->assets : std::vector<NativeAsset>();
  const auto is_ort = [](const std::string& path) { return identify(base_name(path)).stem == "onnxruntime"; };
  if (std::ranges::any_of(application.scan.libraries, is_ort) ||
      std::ranges::any_of(listed, is_ort, &NativeAsset::path) ||
      disk.is_file(join_path(application.folder, "Microsoft.ML.OnnxRuntime.dll"))) {
    add_library("onnxruntime", base_name(entry));
  }
  if (application.deps) {
    for (const NativeAsset& asset : application.deps->assets_for(runtime_identifiers(machine, host.architecture))) {
      if (role_of(asset.path) == Role::OrtPlugIn) add_library(base_name(asset.path), base_name(entry));
    }
  }

  // Such an assembly finds its library by itself, before DllImport looks.
  std::vector<std::string> preloaders;
  for (const std::string& path : disk.match(application.folder, "*")) {
    if (!matches(lower_case(path), "*.dll|*.exe") || !disk.binary(path).managed ||
        base_name(path).starts_with("System."))
      continue;
    for (const PlatformInvoke& invoke : disk.binary(path).managed->invokes) {
      if (matches(invoke.entry_point, "LoadLibrary*|SetDllDirectory*|AddDllDirectory"))
        add_once(preloaders, base_name(path));
    }
  }

  std::vector<Request> requests;
  for (const auto& [name, invoked] : libraries) {
    const std::vector<std::string> files = dll_import_names(machine.system, name);
    const auto is_it = [&](const std::string& path) {
      return std::ranges::any_of(
          files, [&](const std::string& file) { return fold_case(file) == fold_case(base_name(path)); });
    };
    Request request{.name = name, .method = Method::DllImport, .asker = invoked.asker};
    bool shipped = std::ranges::any_of(listed, is_it, &NativeAsset::path);
    // A package with a build for macOS is not meant for Windows alone.
    shipped |= std::ranges::any_of(listed, [&](const NativeAsset& asset) {
      return asset.runtime.starts_with("osx") && same_library(base_name(asset.path), name) &&
             machine.system == System::Linux;
    });
    for (const std::string& path : application.scan.libraries) {
      shipped |= is_it(path);
      if (is_it(path) && request.expected.empty() && disk.binary(path).fits(host.architecture)) request.expected = path;
    }
    // Assemblies declare imports for other systems and for optional parts, which they never call.
    const bool own = invoked.asker == base_name(entry);
    const bool essential = shipped || is_ort(name) || (own && identify(name).product != nullptr);
    const bool for_another_system = machine.windows() ? name.starts_with("lib") && !name.ends_with(".dll")
                                                      : matches(lower_case(name), "*.dll|*32|libc|libdl");
    if (!essential && (!own || for_another_system)) continue;
    request.optional = !essential;
    for (const std::string& symbol : invoked.entry_points) {
      const SymbolTable& exports = disk.binary(request.expected).exports;
      // .NET also tries a name with A or W after it, or decorated for stdcall. A library of bindings declares more than
      // the program calls.
      const auto is_a_spelling = [&](const std::string& other) {
        return matches(other, message("{0}|{0}A|{0}W|_{0}@#*", symbol));
      };
      const bool is_absent = own && !is_ort(name) && !symbol.empty() && disk.binary(request.expected).sound() &&
                             std::ranges::none_of(exports.names_with(symbol), is_a_spelling);
      if (exports.has(symbol) || is_absent) add_once(request.symbols, symbol);
    }
    if (machine.windows() && has(preloaders, invoked.asker) && !request.expected.empty() && !is_ort(name))
      request = {.name = request.expected, .method = Method::OwnFolderFirst, .asker = invoked.asker};
    requests.insert(is_ort(name) ? requests.begin() : requests.end(), std::move(request));
  }

  // A path given to RegisterCustomOpLibrary is a string in the program, and ONNX Runtime loads it, not .NET.
  for (const std::string& name : disk.is_file(entry) ? disk.mentions(entry) : std::vector<std::string>()) {
    const bool invoked =
        std::ranges::any_of(requests, [&](const Request& request) { return same_library(request.name, name); });
    if (identify(name).role() == Role::OrtPlugIn && !invoked && machine.windows()) {
      requests.push_back({.name = name, .bind_now = true, .symbols = {"RegisterCustomOps"}, .asker = base_name(entry)});
    }
  }
  return requests;
}

}  // namespace loadstone::doctor
