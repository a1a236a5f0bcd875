#include "cli/trial.h"

#include <cstring>
#include <nlohmann/json.hpp>
#include <random>

#include "base/format.h"
#include "base/platform/child_process.h"
#include "base/platform/files.h"
#include "base/platform/memory.h"
#include "base/platform/process.h"
#include "base/strings.h"
#include "cli/console.h"
#include "cli/inputs.h"
#include "cli/ort_client.h"
#include "cli/timing.h"

namespace loadstone::cli {
namespace {

namespace fs = std::filesystem;

// No path is empty, and an empty argument may be lost on its way to a child.
constexpr std::string_view kOwnEngine = "-";

// Each is a length, and then a TensorProto.
void write_tensor_list(const fs::path& path, const std::vector<NamedTensor>& tensors) {
  std::string content;
  for (const NamedTensor& tensor : tensors) {
    const std::string encoded = encode_tensors("tensor.pb", {&tensor, 1});
    const size_t length = encoded.size();
    content.append(reinterpret_cast<const char*>(&length), sizeof length).append(encoded);
  }
  platform::write_file(path, content);
}

std::vector<NamedTensor> read_tensor_list(const fs::path& path) {
  const platform::FileBytes file = platform::open_file(path);
  std::vector<NamedTensor> tensors;
  for (std::span rest = file.bytes; rest.size() > sizeof(size_t);) {
    size_t length = 0;
    std::memcpy(&length, rest.data(), sizeof length);
    rest = rest.subspan(sizeof length);
    length = std::min(length, rest.size());
    tensors.push_back(std::move(decode_tensors(rest.first(length)).at(0)));
    rest = rest.subspan(length);
  }
  return tensors;
}

Json read_json_file(const fs::path& path) {
  const platform::FileBytes file = platform::open_file(path);
  return Json::parse(std::string_view(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()));
}

void add_tensors_of(const Value& value, const std::string& name, std::vector<NamedTensor>& tensors) {
  if (value.is_tensor()) tensors.push_back({name, value.tensor()});
  if (value.kind() == Value::Kind::Map)
    tensors.insert(tensors.end(), {{name, value.map().keys}, {name, value.map().values}});
  if (value.kind() != Value::Kind::Sequence) return;
  for (const Value& item : value.sequence().items) add_tensors_of(item, name, tensors);
}

// The memory is measured before the outputs are read.
void time_engine(const fs::path& folder, const Arguments& arguments, std::string_view version, double load,
                 FunctionRef<void()> run, FunctionRef<std::vector<NamedTensor>()> outputs) {
  const double first_run = milliseconds_of(run);
  const double median = percentile(time_runs(arguments, run), 0.5);
  platform::write_file(folder / "result",
                       json_text({version, load, first_run, median, platform::peak_resident_bytes()}));
  write_tensor_list(folder / "outputs", outputs());
}

std::string failure_of(const platform::ChildResult& child) {
  using End = platform::ChildResult::End;
  if (child.end == End::NotStarted) return "its process does not start.";
  if (child.end == End::TimedOut) return "it hung, and was stopped.";
  if (child.end == End::Crashed) {
    return platform::this_system() == platform::System::Windows
               ? message("it crashed, with the exception 0x{:08X}.", child.code)
               : message("it crashed, with signal {}.", child.code);
  }
  constexpr std::string_view kMark = "error: ";
  const size_t mark = child.output.find(kMark);
  if (mark == std::string::npos) return message("it ended its process, with status {}.", child.code);
  return printable(replace_all(trim(child.output.substr(mark + kMark.size())), "\n", " "));
}

}  // namespace

Trials::Trials(const std::vector<NamedTensor>& inputs) {
  std::random_device random;
  do {
    folder_ = fs::temp_directory_path() / message("loadstone-compare-{:08x}{:08x}", random(), random());
  } while (!fs::create_directory(folder_));
  try {
    fs::permissions(folder_, fs::perms::owner_all);
    write_tensor_list(folder_ / "inputs", inputs);
  } catch (...) {
    fs::remove_all(folder_);
    throw;
  }
}

Trials::~Trials() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

Trial Trials::run(const Arguments& arguments, const std::string& library) const {
  platform::write_file(folder_ / "order",
                       json_text({arguments.threads, arguments.memory_limit, arguments.provider,
                                  arguments.disabled_passes, arguments.seconds, arguments.runs,
                                  arguments.provider_library, arguments.provider_options, arguments.bfloat16}));
  fs::remove(folder_ / "outputs");
  // Beyond the time for measuring, this allows for the load and the few runs that are always made.
  constexpr std::chrono::hours kLimit(2);
  const platform::ChildResult child = platform::run_child(
      {platform::text_of_path(platform::own_program()), std::string(kTrialCommand), platform::text_of_path(folder_),
       arguments.model, library.empty() ? std::string(kOwnEngine) : library},
      {{"ORT_DISABLE_TELEMETRY", "1"}}, kLimit + std::chrono::seconds(static_cast<int64_t>(arguments.seconds)));
  // A crash after the last file is written, as the process ends, spoils no result.
  if (!fs::exists(folder_ / "outputs")) return {failure_of(child)};
  const Json result = read_json_file(folder_ / "result");
  Trial trial = {"", result[0], result[1], result[2], result[3], result[4]};
  for (NamedTensor& named : read_tensor_list(folder_ / "outputs"))
    trial.outputs[named.name].push_back(std::move(named.tensor));
  return trial;
}

int perform_trial(const std::string& folder, const std::string& model, const std::string& library) {
  const fs::path place = platform::path_from_text(folder);
  const Json order = read_json_file(place / "order");
  const Arguments arguments = {.model = model,
                               .threads = order[0],
                               .memory_limit = order[1],
                               .provider = order[2],
                               .disabled_passes = order[3],
                               .provider_library = order[6],
                               .provider_options = order[7],
                               .bfloat16 = order[8],
                               .seconds = order[4],
                               .runs = order[5]};
  std::vector<NamedTensor> inputs = read_tensor_list(place / "inputs");
  if (library != kOwnEngine) {
    std::optional<OrtClient> ort;
    const double load = milliseconds_of([&] { ort.emplace(library).open(model, arguments.threads); });
    ort->set_inputs(inputs);
    for (NamedTensor& input : inputs) input.tensor = {};
    time_engine(place, arguments, ort->version(), load, [&] { ort->run(); }, [&] { return ort->outputs(); });
    return kSuccess;
  }
  std::optional<Session> session;
  const double load = milliseconds_of([&] { session = open_session(arguments); });
  std::vector<NamedValue> feed;
  feed.reserve(inputs.size());
  for (const auto& [name, tensor] : inputs) feed.push_back({name, tensor});
  std::vector<Value> results;
  const auto run = [&] {
    results.clear();
    results = session->run(feed);
  };
  time_engine(place, arguments, version(), load, run, [&] {
    std::vector<NamedTensor> tensors;
    for (size_t i = 0; i < results.size(); ++i) add_tensors_of(results[i], session->outputs()[i].name, tensors);
    return tensors;
  });
  return kSuccess;
}

}  // namespace loadstone::cli
