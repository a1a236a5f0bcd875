// Registering custom operators: one by one, from a function, or from a library.

#include "ort_api/custom/domains.h"

#include "base/platform/dynamic_library.h"
#include "base/platform/files.h"
#include "ort_api/api.h"
#include "ort_api/custom/kernels.h"
#include "ort_api/custom/library.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

void register_with(Options& options, void* function) {
  const size_t earlier = options.domains.size();
  try {
    throw_if_failed(call_client(reinterpret_cast<RegisterFunction>(function), &options, api_base()));
  } catch (...) {
    options.domains.resize(earlier);
    throw;
  }
}

void register_library(Options& options, void* library, const std::string& name) {
  void* function = platform::find_symbol(library, "RegisterCustomOps");
  if (function == nullptr)
    fail(ErrorCode::Fail, "{} exports no RegisterCustomOps, so it is not a library of custom operators.",
         printable(name));
  try {
    register_with(options, function);
  } catch (const Error& error) {
    throw error.within(message("{}: RegisterCustomOps", printable(name)));
  }
}

}  // namespace

void add_custom_library(Options& options, const std::filesystem::path& library) {
  const std::string name = platform::text_of_path(library);
  const std::shared_ptr<void> opened = open_library(name);
  const size_t earlier = options.libraries.size();
  // Once the options have its operators, nothing may fail and unload it.
  options.libraries.push_back(opened);
  try {
    register_library(options, opened.get(), name);
  } catch (...) {
    options.libraries.resize(earlier);
    throw;
  }
}

void add_custom_operators(const Options& options, const Logger& logger, SessionOptions& engine) {
  std::map<std::pair<std::string, std::string>, std::vector<const CustomOp*>> overloads;
  for (const auto& domain : options.domains) {
    for (const CustomOp* op : domain->operators) {
      const char* name = call_client(op->name, op);
      if (name == nullptr) fail_argument("a custom operator in the domain {} has no name.", in_quotes(domain->name));
      overloads[{domain->name == "ai.onnx" ? "" : domain->name, name}].push_back(op);
    }
  }
  if (overloads.empty()) return;
  if (!engine.thread_pool) engine.thread_pool = make_thread_pool(engine.threads);
  const SessionOptions shared = {.thread_pool = engine.thread_pool, .flush_denormals = engine.flush_denormals};
  const auto host = std::make_shared<KernelHost>(KernelHost{options.libraries, logger, options.configuration, shared});
  for (const auto& [key, ops] : overloads) {
    engine.custom_operators.push_back(
        {key.first, key.second, [host, ops](const CustomNode& node) { return make_kernel(ops, node, host); }});
  }
}

void add_custom_domain_functions(Table& table) {
  table.add<Slot::CreateCustomOpDomain>([](std::string_view name) {
    return std::make_unique<Domain>(Domain{std::make_shared<DomainContent>(DomainContent{std::string(name)})});
  });
  table.release<Slot::ReleaseCustomOpDomain, Domain>();
  table.add<Slot::CustomOpDomain_Add>([](Domain& domain, const CustomOp& op) {
    require_complete(op);
    domain.content->operators.push_back(&op);
  });
  table.add<Slot::AddCustomOpDomain>(
      [](Options& options, Domain& domain) { options.domains.push_back(domain.content); });

  // The caller unloads the library.
  table.add<Slot::RegisterCustomOpsLibrary>([](Options& options, std::string_view text) {
    const std::string name(text);
    Library library = open_library(name);
    register_library(options, library.get(), name);
    return library.release();
  });
  table.add<Slot::RegisterCustomOpsLibrary_V2>(
      [](Options& options, const std::filesystem::path& name) { add_custom_library(options, name); });
  table.add<Slot::RegisterCustomOpsUsingFunction>([](Options& options, std::string_view name) {
    void* function = platform::find_loaded_symbol(std::string(name));
    if (function == nullptr)
      fail(ErrorCode::Fail, "neither the program nor a loaded library exports {}.", in_quotes(name));
    register_with(options, function);
  });
}

}  // namespace loadstone::ort_api
