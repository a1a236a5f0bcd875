// Requests for ORT's execution providers. The engine decides what runs in their place, and warns.

#include <charconv>
#include <cstring>

#include "base/platform/adapters.h"
#include "base/strings.h"
#include "base/swap_mark.h"
#include "base/utf8.h"
#include "loadstone/inspect.h"
#include "ort_api/api.h"
#include "ort_api/memory.h"
#include "ort_api/options.h"
#include "ort_api/plugins/registry.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

constexpr std::string_view kProviderSuffix = "ExecutionProvider";

// Volatile, since swap changes it in the file.
const volatile char kSwapMark[] = LOADSTONE_SWAP_MARK "-";

// The options of one provider.
struct ProviderOptions {
  // The struct is opaque in ORT's public header, but its Node binding writes the device's number into the first field.
  std::array<std::byte, 1024> fields{};
  Settings texts;  // A pointer is a decimal number.
};

std::string text_of_pointer(const void* pointer) { return std::to_string(reinterpret_cast<uintptr_t>(pointer)); }

template <Slot Create, Slot Update, Slot AsString, Slot Release>
void add_provider_options(Table& table) {
  table.add<Create>([] { return std::make_unique<ProviderOptions>(); });
  table.add<Update>([](ProviderOptions& options, const char* const* keys, const char* const* values, size_t count) {
    for (const auto& [key, value] : settings_of(keys, values, count)) options.texts[key] = value;
  });
  table.add<AsString>([](const ProviderOptions& options, Allocator& allocator) {
    std::vector<std::string> pairs;
    for (const auto& [key, value] : options.texts) pairs.push_back(message("{}={}", key, value));
    return copy_for_client(join(pairs, ";"), allocator);
  });
  table.release<Release, ProviderOptions>();
}

template <Slot Set, Slot Get>
void add_pointer_options(Table& table) {
  table.add<Set>([](ProviderOptions& options, std::string_view key, void* value) {
    options.texts[std::string(key)] = text_of_pointer(value);
  });
  table.add<Get>([](const ProviderOptions& options, std::string_view key) {
    uintptr_t number = 0;
    if (const auto found = options.texts.find(key); found != options.texts.end())
      std::from_chars(found->second.data(), found->second.data() + found->second.size(), number);
    return reinterpret_cast<void*>(number);  // NOLINT(performance-no-int-to-ptr)
  });
}

void add_provider_option_functions(Table& table) {
  add_provider_options<Slot::CreateCUDAProviderOptions, Slot::UpdateCUDAProviderOptions,
                       Slot::GetCUDAProviderOptionsAsString, Slot::ReleaseCUDAProviderOptions>(table);
  add_provider_options<Slot::CreateTensorRTProviderOptions, Slot::UpdateTensorRTProviderOptions,
                       Slot::GetTensorRTProviderOptionsAsString, Slot::ReleaseTensorRTProviderOptions>(table);
  add_provider_options<Slot::CreateROCMProviderOptions, Slot::UpdateROCMProviderOptions,
                       Slot::GetROCMProviderOptionsAsString, Slot::ReleaseROCMProviderOptions>(table);
  add_provider_options<Slot::CreateCANNProviderOptions, Slot::UpdateCANNProviderOptions,
                       Slot::GetCANNProviderOptionsAsString, Slot::ReleaseCANNProviderOptions>(table);
  add_provider_options<Slot::CreateDnnlProviderOptions, Slot::UpdateDnnlProviderOptions,
                       Slot::GetDnnlProviderOptionsAsString, Slot::ReleaseDnnlProviderOptions>(table);
  add_pointer_options<Slot::UpdateCUDAProviderOptionsWithValue, Slot::GetCUDAProviderOptionsByName>(table);
  add_pointer_options<Slot::UpdateTensorRTProviderOptionsWithValue, Slot::GetTensorRTProviderOptionsByName>(table);
}

// "SessionOptionsAppendExecutionProvider_CUDA_V2" asks for CUDA.
template <Slot Which>
constexpr std::string_view provider_of_slot() {
  std::string_view name = kSlots[index_of(Which)].name;
  name.remove_prefix(name.find('_') + 1);
  return name.substr(0, name.find_first_of("_12"));
}

template <Slot... Which>
void add_requests_with_struct(Table& table) {
  (table.add<Which>([](Options& options, const void*) { request_provider(options, provider_of_slot<Which>()); }), ...);
}

template <Slot... Which>
void add_requests_with_settings(Table& table) {
  (table.add<Which>([](Options& options, const char* const* keys, const char* const* values, size_t count) {
    request_provider(options, provider_of_slot<Which>(), settings_of(keys, values, count));
  }),
   ...);
}

Settings directml_settings(const DirectMlOptions* given) {
  Settings settings;
  if (given == nullptr) return settings;
  if (given->preference != 0)
    settings["performance_preference"] = given->preference == 2 ? "minimum_power" : "high_performance";
  if (given->filter == 2) settings["device_filter"] = "npu";
  return settings;
}

template <class Fields>
Settings settings_in(const Fields* fields) {
  if (fields == nullptr) return {};
  Settings settings = device_setting(fields->device_id);
  if (fields->has_user_compute_stream != 0)
    settings["user_compute_stream"] = text_of_pointer(fields->user_compute_stream);
  if constexpr (std::is_same_v<Fields, CudaOptions>) {
    const size_t limit = fields->gpu_mem_limit;
    if (limit != 0 && limit != SIZE_MAX) settings["gpu_mem_limit"] = std::to_string(limit);
  }
  return settings;
}

template <Slot Older, class OlderFields, Slot Newer>
void add_nvidia_requests(Table& table) {
  table.add<Older>([](Options& options, const OlderFields* fields) {
    request_provider(options, provider_of_slot<Older>(), settings_in(fields));
  });
  table.add<Newer>([](Options& options, const ProviderOptions* given) {
    Settings settings = given != nullptr ? given->texts : Settings();
    int number = 0;
    if (given != nullptr) std::memcpy(&number, given->fields.data(), sizeof number);
    settings.merge(device_setting(number));
    request_provider(options, provider_of_slot<Newer>(), settings);
  });
}

// Many programs ask for a GPU only if it is listed. Java's binding throws on a name that is not Microsoft's, so
// Vulkan's never is.
std::vector<std::string> listed_providers() {
  std::vector<std::string> names = {message("CPU{}", kProviderSuffix)};
  const char replaced = kSwapMark[sizeof kSwapMark - 2];
  if (replaced != kReplacesCpuBuild && available_providers().size() > 1)
    names.insert(names.begin(), message("{}{}", replaced == kReplacesDirectMlBuild ? "Dml" : "CUDA", kProviderSuffix));
  return names;
}

void add_request_functions(Table& table) {
  table.add<Slot::SessionOptionsAppendExecutionProvider>(
      [](Options& options, std::string_view name, const char* const* keys, const char* const* values, size_t count) {
        request_provider(options, name, settings_of(keys, values, count));
      });
  add_nvidia_requests<Slot::SessionOptionsAppendExecutionProvider_CUDA, CudaOptions,
                      Slot::SessionOptionsAppendExecutionProvider_CUDA_V2>(table);
  add_nvidia_requests<Slot::SessionOptionsAppendExecutionProvider_TensorRT, TensorRtOptions,
                      Slot::SessionOptionsAppendExecutionProvider_TensorRT_V2>(table);
  add_requests_with_struct<
      Slot::SessionOptionsAppendExecutionProvider_ROCM, Slot::SessionOptionsAppendExecutionProvider_MIGraphX,
      Slot::SessionOptionsAppendExecutionProvider_OpenVINO, Slot::SessionOptionsAppendExecutionProvider_CANN,
      Slot::SessionOptionsAppendExecutionProvider_Dnnl>(table);
  add_requests_with_settings<Slot::SessionOptionsAppendExecutionProvider_OpenVINO_V2,
                             Slot::SessionOptionsAppendExecutionProvider_VitisAI>(table);
  table.add<Slot::SessionOptionsAppendExecutionProvider_DML>(
      [](Options& options, int device) { request_provider(options, "DML", device_setting(device)); });
  table.add<Slot::SessionOptionsAppendExecutionProvider_DML1>([](Options& options, void*, void* queue) {
    request_provider(options, "DML", device_setting(adapter_number_of(queue)));
  });
  table.add<Slot::SessionOptionsAppendExecutionProvider_DML2>([](Options& options, const DirectMlOptions* given) {
    request_provider(options, "DML", directml_settings(given));
  });
  table.add<Slot::GetExecutionProviderApi>([](std::string_view name, uint32_t) {
    if (name != "DML") fail_argument("the provider {} has no API of its own. Only \"DML\" has.", in_quotes(name));
    return directml_api();
  });
}

}  // namespace

Settings device_setting(int number) {
  return number != 0 ? Settings{{"device_id", std::to_string(number)}} : Settings();
}

void request_provider(Options& options, std::string_view name, const Settings& settings) {
  std::optional<std::string> full_name = full_provider_name(name);
  if (const auto plugins = PluginRegistry::if_any(); !full_name && plugins && plugins->find_factory(name))
    full_name = name;
  if (!full_name)
    fail_argument("{} is not the name of an execution provider. Try \"CPU\", \"CUDA\" or \"DML\".", in_quotes(name));
  add_once(options.engine.providers, *full_name);
  options.engine.provider_options[*full_name].insert(settings.begin(), settings.end());
}

int adapter_number_of(void* queue) noexcept try {
  const uint64_t luid = platform::luid_of_command_queue(queue);
  const std::vector<platform::Adapter> adapters =
      luid != 0 ? platform::list_adapters() : std::vector<platform::Adapter>();
  const auto found = std::ranges::find(adapters, luid, &platform::Adapter::luid);
  return found != adapters.end() ? static_cast<int>(found - adapters.begin()) : 0;
} catch (const std::bad_alloc&) {
  return 0;
}

void add_provider_functions(Table& table) {
  table.add<Slot::GetAvailableProviders>([](char**& names, int& count) {
    const std::vector<std::string> listed = listed_providers();
    names = copy_for_client(listed, host_allocator());
    count = static_cast<int>(listed.size());
  });
  table.add<Slot::ReleaseAvailableProviders>([](char** names, int count) {
    Allocator& allocator = host_allocator();
    for (int i = 0; names != nullptr && i < count; ++i) allocator.free(&allocator, names[i]);
    allocator.free(&allocator, names);
  });
  table.add<Slot::GetCurrentGpuDeviceId>([] { return 0; });
  table.ignore<Slot::SetCurrentGpuDeviceId, Slot::SessionReleaseCapturedGraph>();
  add_request_functions(table);
  add_provider_option_functions(table);
}

}  // namespace loadstone::ort_api
