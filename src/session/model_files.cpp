#include "session/model_files.h"

#include <optional>

#include "base/format.h"
#include "onnx/model_writer.h"

namespace loadstone {
namespace {

std::filesystem::path data_path_of(const SaveOptions& options) {
  const std::filesystem::path relative = platform::path_from_text(options.data_file).lexically_normal();
  const std::filesystem::path path = options.path.parent_path() / relative;
  if (relative.has_root_path() || *relative.begin() == ".." || relative == options.path.filename()) {
    fail_argument("the saved model's external data cannot be at {}. Name another file in the model's folder.",
                  in_quotes(options.data_file));
  }
  return path;
}

}  // namespace

bool are_one_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code absent;
  return std::filesystem::equivalent(platform::system_path(a), platform::system_path(b), absent);
}

void write_model_files(onnx::Source& source, const ModelOverrides& overrides, SaveOptions options,
                       platform::FileBatch& batch, FunctionRef<bool(const std::filesystem::path&)> is_needed) {
  std::optional<onnx::ModelWriter> writer(std::in_place, source, overrides, options);
  if (writer->model().size > INT32_MAX && options.data_file.empty()) {
    if (options.write_model || options.place_weight)
      fail_argument("the model would pass protobuf's limit of 2 GB. Save its weights as external data.");
    options.data_file = platform::text_of_path(options.path.filename()) + ".data";
    writer.emplace(source, overrides, options);
  }
  const auto add = [&](const std::filesystem::path& path, const onnx::Pieces& content,
                       const std::function<void(std::string_view)>& write) {
    if (write) {
      for (const std::string_view piece : content.views) write(piece);
      return;
    }
    if (is_needed(path)) {
      fail_argument("saving the model would overwrite {}, which the original needs. Choose another name or folder.",
                    in_quotes(platform::text_of_path(path)));
    }
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(platform::system_path(path).parent_path(), reported_by_the_write);
    batch.add(path, content.views);
  };
  if (!options.data_file.empty()) add(data_path_of(options), writer->data(), options.write_data);
  add(options.path, writer->model(), options.write_model);
}

}  // namespace loadstone
