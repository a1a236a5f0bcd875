#include "loadstone/saved_model.h"

#include <optional>

#include "base/format.h"
#include "base/platform/file_batch.h"
#include "onnx/graph_writer.h"
#include "onnx/model_writer.h"
#include "optimize/portable.h"
#include "optimize/upgrade.h"
#include "session/custom_operators.h"

namespace loadstone {
namespace {

bool are_one_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code absent;
  return std::filesystem::equivalent(platform::system_path(a), platform::system_path(b), absent);
}

std::filesystem::path data_path_of(const SaveOptions& options) {
  const std::filesystem::path relative = platform::path_from_text(options.data_file).lexically_normal();
  const std::filesystem::path path = options.path.parent_path() / relative;
  if (relative.has_root_path() || *relative.begin() == ".." || relative == options.path.filename()) {
    fail_argument("the saved model's external data cannot be at {}. Name another file in the model's folder.",
                  in_quotes(options.data_file));
  }
  return path;
}

// A model that cannot be encoded from memory keeps its own nodes.
void rewrite_nodes(onnx::Source& source, const SessionOptions& session) {
  const bool adds_outputs = !session.overrides.inner_outputs.empty();
  if (session.optimization == OptimizationLevel::None && !adds_outputs) return;
  const onnx::Model model = onnx::read_model(source, session.overrides);
  if (!onnx::can_encode(model)) {
    if (adds_outputs) fail(ErrorCode::NotImplemented, "this model cannot be saved with further outputs.");
    return;
  }
  Registry registry = Registry::built_in();
  optimize_portably(*model.graph, registry, session, [&](Graph& twin) {
    adopt_custom_operators(session.custom_operators, twin, registry);
    check_and_upgrade(twin, registry);
  });
  onnx::encode_into(model, source);
}

// `original` is empty for a model that was given as bytes.
void write_drafts(onnx::Source source, const std::filesystem::path& original, const SessionOptions& session,
                  SaveOptions options, platform::FileBatch& batch) {
  const ModelOverrides& overrides = session.overrides;
  rewrite_nodes(source, session);
  std::optional<onnx::ModelWriter> writer(std::in_place, source, overrides, options);
  if (writer->model().size > INT32_MAX && options.data_file.empty()) {
    options.data_file = platform::text_of_path(options.path.filename()) + ".data";
    writer.emplace(source, overrides, options);
  }
  const bool replaces_original = are_one_file(original, options.path);
  const auto add = [&](const std::filesystem::path& path, const onnx::Pieces& content) {
    if (!replaces_original && (source.external.has_opened(path) || are_one_file(original, path))) {
      fail_argument("saving the model would overwrite {}, which the original needs. Choose another name or folder.",
                    in_quotes(platform::text_of_path(path)));
    }
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(platform::system_path(path).parent_path(), reported_by_the_write);
    batch.add(path, content.views);
  };
  if (!options.data_file.empty()) add(data_path_of(options), writer->data());
  add(options.path, writer->model());
}

}  // namespace

// The source is closed before the commit, since Windows cannot replace a file that is mapped.
void save_model(const std::filesystem::path& model, const SessionOptions& session, const SaveOptions& options) {
  platform::FileBatch batch;
  write_drafts(onnx::open_source(model, session.overrides), model, session, options, batch);
  batch.commit();
}

void save_model_from_bytes(std::span<const std::byte> model, const SessionOptions& session,
                           const SaveOptions& options) {
  platform::FileBatch batch;
  write_drafts(onnx::open_source(model, session.overrides), {}, session, options, batch);
  batch.commit();
}

}  // namespace loadstone
