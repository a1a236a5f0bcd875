// The subgraphs of ONNX Runtime's searches, and the inputs and caches that each kind of model takes.
#pragma once

#include "ops/operator.h"

namespace loadstone {

using Tokens = std::vector<int32_t>;

class LanguageModel {
 public:
  enum class Kind { Gpt, T5, Whisper };

  // A subgraph, whose inputs are held to their declared types and ranks.
  struct Part {
    size_t index = 0;
    std::vector<ValueInfo> inputs;
    size_t outputs = 0;

    std::vector<Tensor> run(DynamicContext& context, const std::vector<Tensor>& feed) const;
  };

  // Throws unless the subgraphs have the inputs and outputs of that kind.
  LanguageModel(const Node& node, Kind kind);

  Kind kind() const { return kind_; }

 private:
  friend class Decoding;

  Kind kind_;
  int32_t padding_;
  int32_t start_;
  Part decoder_;
  std::optional<Part> first_;  // The encoder, or a decoder for the prompt.
  size_t first_cache_ = 1;     // Among the decoder's inputs.
  bool takes_whole_sequence_ = false;
};

// One run's way through a model, with some beams for each item.
class Decoding {
 public:
  // `mask` and `forced` may be null. The latter is the tokens that Whisper starts from.
  Decoding(const LanguageModel& model, DynamicContext& context, const Tensor& prompt, const Tensor* mask,
           const Tensor* forced, int64_t beams);

  // The tokens that each item starts from, as int32[item][position].
  const Tensor& start() const { return start_; }

  // Float32 [row][token], with a row for each beam of each item. After the first call, each sequence is one token
  // longer than that of the row which `parents` names.
  Tensor next_logits(const std::vector<Tokens>& sequences, const std::vector<int64_t>& parents);

 private:
  std::vector<Tensor> run_first();
  std::vector<Tensor> run_next(const std::vector<Tokens>& sequences, std::vector<int64_t> parents);
  void read_prompt(const Tensor* mask);

  const LanguageModel& model_;
  DynamicContext& context_;
  int64_t beams_;
  Tensor prompt_;
  Tensor start_;
  Tensor mask_;
  Tensor positions_;
  std::vector<int64_t> lengths_;  // Of each prompt, without its padding.
  std::vector<int64_t> items_;    // Of each row.
  std::vector<Tensor> feed_;      // The decoder's latest inputs.
  std::vector<Tensor> caches_;    // The next versions of those that grow.
  int64_t steps_ = 0;
};

}  // namespace loadstone
