#include "loadstone/saved_model.h"

#include "base/format.h"
#include "onnx/graph_writer.h"
#include "optimize/portable.h"
#include "optimize/upgrade.h"
#include "session/custom_operators.h"
#include "session/model_files.h"

namespace loadstone {
namespace {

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
                  const SaveOptions& options, platform::FileBatch& batch) {
  rewrite_nodes(source, session);
  const bool replaces_original = are_one_file(original, options.path);
  write_model_files(source, session.overrides, options, batch, [&](const std::filesystem::path& path) {
    return !replaces_original && (source.external.has_opened(path) || are_one_file(original, path));
  });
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
