#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "loadstone/saved_model.h"
#include "onnx/tensor_proto.h"

namespace loadstone::onnx {

// The content of a file, as views of bytes that lie elsewhere, so that no weight is copied.
struct Pieces {
  std::vector<std::string_view> views;
  uint64_t size = 0;

  void append(std::string_view bytes);
};

// Encodes a model again, with its overrides and external data written in. Other fields pass through unread. The pieces
// are good while this and the source live.
class ModelWriter {
 public:
  enum class Message;

  // Without a data file in `options`, all weights go into the model.
  ModelWriter(Source& source, const ModelOverrides& overrides, SaveOptions options);

  const Pieces& model() const { return model_; }
  const Pieces& data() const { return data_; }

 private:
  Pieces rewrite(Message kind, Bytes message, int depth);
  Pieces rewrite_tensor(Bytes message, bool is_initializer);
  Pieces rewrite_dimension(Bytes message);
  std::string_view keep(std::string bytes) { return kept_.emplace_back(std::move(bytes)); }

  Source& source_;
  const ModelOverrides& overrides_;
  SaveOptions options_;
  std::deque<std::string> kept_;
  std::vector<ConstantHandle> weights_;
  Pieces data_;
  Pieces model_;
};

}  // namespace loadstone::onnx
