#include "cli/inputs.h"

#include <algorithm>

#include "base/file_kind.h"
#include "base/format.h"
#include "base/platform/files.h"
#include "base/utf8.h"
#include "cli/json_values.h"
#include "cli/providers.h"
#include "cli/random_inputs.h"

namespace loadstone::cli {
namespace {

constexpr std::string_view kStandardInput = "-";

bool is_existing_file(std::string_view text) {
  std::error_code ignored;
  return std::filesystem::exists(platform::system_path_from_text(text), ignored);
}

bool has_extension(std::string_view text, std::string_view extension) { return lower_case(text).ends_with(extension); }

bool looks_like_json(std::string_view text) {
  const auto is_extension = [&](std::string_view extension) { return has_extension(text, extension); };
  if (text.empty() || text == kStandardInput ||
      std::ranges::any_of(std::initializer_list<std::string_view>{".npy", ".npz", ".pb", ".json", ".txt", ".csv"},
                          is_extension))
    return false;
  return text.find_first_of("[{\"-0123456789 ") == 0 || text == "true" || text == "false" || text == "null";
}

platform::FileBytes open_input(const std::string& source) {
  if (source != kStandardInput) return platform::open_file(platform::path_from_text(source));
  const auto content = std::make_shared<std::string>(platform::read_standard_input(SIZE_MAX));
  return {std::as_bytes(std::span(*content)), content};
}

// The format is detected from the content. The file's name matters only for invalid JSON, so that it gets JSON's error
// message.
bool holds_json(const std::string& source, std::string_view content) {
  const FileKind kind = identify_file(content).kind;
  if (kind == FileKind::Json) return true;
  if (has_extension(source, ".json") && kind == FileKind::Text) return true;
  return (kind == FileKind::Text || kind == FileKind::Table) && is_json(content);
}

// Calls `read`, and puts `place` in front of its errors.
template <class Read>
auto reading(const std::string& place, const Read& read) {
  try {
    return read();
  } catch (const std::runtime_error& error) {
    throw UsageError(place + ": " + error.what());
  }
}

class InputReader {
 public:
  explicit InputReader(const Session& session) : session_(session) {}

  void add(const std::string& argument) {
    // Both a name and a path may contain "=", so the model's own names decide where to cut.
    for (size_t cut = argument.find('='); cut != std::string::npos; cut = argument.find('=', cut + 1)) {
      if (const ValueInfo* info = find(argument.substr(0, cut))) return add_source(info, argument.substr(cut + 1));
    }
    const size_t cut = argument.find('=');
    if (cut == std::string::npos || is_existing_file(argument) || looks_like_json(argument))
      return add_source(nullptr, argument);
    inputs_.push_back({argument.substr(0, cut), {}});  // The session refuses the name, and lists the right ones.
  }

  std::vector<NamedValue> take() { return std::move(inputs_); }

 private:
  const ValueInfo* find(const std::string& name) const {
    for (const auto* infos : {&session_.inputs(), &session_.overridable_inputs()}) {
      const auto found = std::ranges::find(*infos, name, &ValueInfo::name);
      if (found != infos->end()) return &*found;
    }
    return nullptr;
  }

  const ValueInfo& only_input(const std::string& source) const {
    if (session_.inputs().size() == 1) return session_.inputs()[0];
    throw UsageError(message("the model has {} inputs, so say which this is: -i NAME={}", session_.inputs().size(),
                             printable(source)));
  }

  // `info` is null when the command line gave no name.
  void add_source(const ValueInfo* info, const std::string& source) {
    if (source.empty()) throw UsageError("-i has no file or value. Write -i NAME=FILE.");
    if (looks_like_json(source) && !is_existing_file(source)) {
      const ValueInfo& input = info != nullptr ? *info : only_input(source);
      return add_json(input, "input " + in_quotes(input.name), source);
    }
    // A pipe can be read only once.
    const std::string place = source == kStandardInput ? "standard input" : printable(source);
    const platform::FileBytes file = reading(place, [&] { return open_input(source); });
    const std::string_view content(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
    if (holds_json(source, content)) return add_json(info != nullptr ? *info : only_input(source), place, content);

    // A mapped file is read again by its path, so that a .pb file can find its external data.
    std::vector<NamedTensor> tensors = file.mapped ? read_tensors(platform::path_from_text(source))
                                                   : reading(place, [&] { return decode_tensors(file.bytes); });
    if (info != nullptr && tensors.size() != 1) {
      std::erase_if(tensors, [&](const NamedTensor& named) { return named.name != info->name; });
      if (tensors.empty())
        throw UsageError(message("{} has no array named {}.", printable(source), in_quotes(info->name)));
    }
    for (NamedTensor& named : tensors) {
      const bool name_helps = tensors.size() > 1 || find(named.name) != nullptr;
      inputs_.push_back({info != nullptr ? info->name
                         : name_helps    ? named.name
                                         : only_input(source).name,
                         std::move(named.tensor)});
    }
  }

  void add_json(const ValueInfo& info, const std::string& place, std::string_view text) {
    inputs_.push_back({info.name, reading(place, [&] { return value_from_json(text, info.type); })});
  }

  const Session& session_;
  std::vector<NamedValue> inputs_;
};

}  // namespace

Session open_session(const Arguments& arguments) {
  const SessionOptions options = {.threads = arguments.threads,
                                  .disabled_passes = arguments.disabled_passes,
                                  .bfloat16_products = arguments.bfloat16,
                                  .memory_limit = arguments.memory_limit,
                                  .overrides = {.inner_outputs = arguments.output_names}};
  return Session(platform::path_from_text(arguments.model), with_providers(options, arguments));
}

std::vector<NamedValue> gather_inputs(const Session& session, const Arguments& arguments, bool fill_rest) {
  InputReader reader(session);
  for (const std::string& argument : arguments.inputs) reader.add(argument);
  std::vector<NamedValue> inputs = reader.take();
  if (fill_rest) {
    add_random_inputs(session.inputs(), arguments.dimensions, inputs);
  } else if (!arguments.dimensions.empty()) {
    throw UsageError("--dim sets the sizes of random inputs. Add --random, or leave it out.");
  }
  return inputs;
}

}  // namespace loadstone::cli
