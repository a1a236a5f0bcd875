#include "ops/generation/language_model.h"

#include "ops/shapes.h"
#include "ops/tensor/take.h"

namespace loadstone {
namespace {

std::optional<LanguageModel::Part> part_named(const Node& node, std::string_view attribute) {
  if (std::ranges::count(node.subgraphs, attribute, &Subgraph::attribute) == 0) return std::nullopt;
  LanguageModel::Part part = {node.subgraph_index(attribute)};
  const Graph& graph = *node.subgraphs[part.index].graph;
  for (const Port& input : graph.inputs) part.inputs.push_back(input.info);
  part.outputs = graph.outputs.size();
  return part;
}

// Negative unless it is declared.
int64_t declared_size(const ValueInfo& input, size_t axis) {
  return input.type.shape && axis < input.type.shape->size() ? (*input.type.shape)[axis].size : -1;
}

Tensor filled_with(int32_t value, const Shape& shape) {
  Tensor tensor(ElementType::Int32, shape);
  std::ranges::fill(tensor.elements<int32_t>(), value);
  return tensor;
}

}  // namespace

std::vector<Tensor> LanguageModel::Part::run(DynamicContext& context, const std::vector<Tensor>& feed) const {
  for (size_t i = 0; i < feed.size(); ++i) {
    const ValueType& type = inputs[i].type;
    if ((type.element != ElementType::Undefined && type.element != feed[i].type()) ||
        (type.shape && std::ssize(*type.shape) != feed[i].rank()))
      fail_argument("a subgraph's input {} would be {}, but is declared as {}.", in_quotes(inputs[i].name), feed[i],
                    type);
  }
  std::vector<Value> given(feed.begin(), feed.end());
  std::vector<Value> results(outputs);
  context.run_subgraph(index, given, results);
  std::vector<Tensor> tensors;
  for (const Value& result : results) {
    tensors.push_back(result.tensor());
    if (!kNumbers.has(tensors.back().type())) fail_argument("a subgraph gave {}, but must give numbers.", result);
  }
  return tensors;
}

// A decoder gives the logits and its caches' next versions. Its inputs are:
//
//   GPT      the tokens, their positions, the mask, and each layer's keys and values in one tensor
//   T5       the tokens, perhaps the prompt, its mask, perhaps the encoder's result, then as for Whisper
//   Whisper  the tokens, perhaps the encoder's result, each layer's keys and values, and those of the encoder's result
//
// An encoder gives the first logits, its result and all of those caches. One for T5 may give only the last of them.
LanguageModel::LanguageModel(const Node& node, Kind kind)
    : kind_(kind),
      padding_(static_cast<int32_t>(node.attributes.bounded("pad_token_id", std::nullopt, 0))),
      start_(static_cast<int32_t>(node.attributes.bounded("decoder_start_token_id", -1, -1))),
      decoder_(part_named(node, "decoder").value_or(Part{})),
      first_(part_named(node, kind == Kind::Gpt ? "init_decoder" : "encoder")) {
  const std::vector<ValueInfo>& inputs = decoder_.inputs;
  if (decoder_.outputs < 2 || inputs.size() < 2)
    fail_graph("it needs a decoder that takes caches and gives their next versions.");
  if (std::ranges::count(inputs, "past_sequence_length", &ValueInfo::name) > 0 ||
      node.attributes.flag("decoder_output_cross_qk", false))
    fail_graph(
        "its decoder shares one buffer between past and present, as only ONNX Runtime's CUDA provider can. Export it "
        "for the CPU.");
  const auto skip = [&](std::string_view name) {
    first_cache_ += first_cache_ < inputs.size() && inputs[first_cache_].name == name ? 1 : 0;
  };
  if (kind == Kind::Gpt) {
    first_cache_ = 3;
  } else {
    if (kind == Kind::T5) {
      skip("encoder_input_ids");
      skip("encoder_attention_mask");
    }
    skip("encoder_hidden_states");
    takes_whole_sequence_ = declared_size(inputs[0], 1) != 1;
    if (!first_) fail_graph("it has no encoder.");
  }
  const size_t caches = decoder_.outputs - 1;
  require_ports(node.subgraphs[decoder_.index], first_cache_ + (kind == Kind::Gpt ? caches : 2 * caches),
                decoder_.outputs);
  if (kind == Kind::Gpt) {
    if (first_) require_ports(node.subgraphs[first_->index], inputs.size(), decoder_.outputs);
    if (std::min(declared_size(inputs[3], 2), declared_size(inputs[3], 4)) < 1)
      fail_graph(
          "its decoder must declare its past as [2, batch, heads, length, head size], with the heads and their size "
          "fixed.");
  } else if (kind == Kind::T5 && first_->inputs.size() == 2 &&
             inputs[first_cache_ - 1].name != "encoder_hidden_states") {
    require_ports(node.subgraphs[first_->index], 2, caches);
  } else {
    require_ports(node.subgraphs[first_->index], kind == Kind::T5 ? 3 : 2, 2 + 2 * caches);
  }
}

Decoding::Decoding(const LanguageModel& model, DynamicContext& context, const Tensor& prompt, const Tensor* mask,
                   const Tensor* forced, int64_t beams)
    : model_(model), context_(context), beams_(beams), prompt_(prompt), start_(prompt) {
  const bool is_whisper = model.kind_ == LanguageModel::Kind::Whisper;
  require_rank(prompt, "input 0", is_whisper ? 3 : 2);
  if (prompt.size() == 0) fail_argument("input 0 is {}, but must not be empty.", prompt);
  if (!is_whisper && prompt.type() != ElementType::Int32) fail_argument("input 0 is {}, but must be int32.", prompt);
  if (!is_whisper) read_prompt(mask);
  if (model.kind_ == LanguageModel::Kind::Gpt) return;
  if (is_whisper && forced != nullptr) {
    require_rank(*forced, "decoder_input_ids", 2);
    require_shape(*forced, "decoder_input_ids", {prompt.shape()[0], std::max<int64_t>(forced->shape()[1], 1)});
    start_ = *forced;
  } else {
    if (model.start_ < 0) fail_argument("it has no token to start from. Set decoder_start_token_id.");
    start_ = filled_with(model.start_, {prompt.shape()[0], 1});
  }
}

// GPT's mask hides each padding token, and T5's those before the first other one.
void Decoding::read_prompt(const Tensor* mask) {
  const std::span<const int32_t> tokens = std::as_const(prompt_).elements<int32_t>();
  mask_ = Tensor(ElementType::Int32, prompt_.shape());
  positions_ = Tensor(ElementType::Int32, prompt_.shape());
  int32_t seen = 0;
  for (int64_t i = 0; i < prompt_.size(); ++i) {
    if (i % prompt_.shape()[1] == 0) seen = 0;
    const bool is_token = tokens[i] != model_.padding_ || (model_.kind_ == LanguageModel::Kind::T5 && seen > 0);
    mask_.data<int32_t>()[i] = is_token ? 1 : 0;
    positions_.data<int32_t>()[i] = is_token ? seen++ : 0;
    if ((i + 1) % prompt_.shape()[1] == 0) lengths_.push_back(seen);
  }
  if (mask == nullptr) return;
  require_shape(*mask, "attention_mask", prompt_.shape());
  mask_ = *mask;
}

// All beams of an item start alike, so this runs each item once.
std::vector<Tensor> Decoding::run_first() {
  const std::vector<ValueInfo>& inputs = model_.decoder_.inputs;
  const size_t caches = model_.decoder_.outputs - 1;
  const int64_t batch = prompt_.shape()[0];
  if (model_.kind_ == LanguageModel::Kind::Gpt) {
    feed_ = {prompt_, positions_, mask_};
    feed_.resize(inputs.size(), Tensor(inputs[3].type.element,
                                       {2, batch, declared_size(inputs[3], 2), 0, declared_size(inputs[3], 4)}));
    return model_.first_.value_or(model_.decoder_).run(context_, feed_);
  }
  const bool is_t5 = model_.kind_ == LanguageModel::Kind::T5;
  std::vector<Tensor> given = {prompt_, is_t5 ? mask_ : start_};
  if (model_.first_->inputs.size() == 3) given.push_back(start_);
  std::vector<Tensor> results = model_.first_->run(context_, given);
  feed_.resize(inputs.size());
  for (size_t i = 1; i < model_.first_cache_; ++i)
    feed_[i] = inputs[i].name == "encoder_input_ids"        ? prompt_
               : inputs[i].name == "encoder_attention_mask" ? mask_
                                                            : results[1];
  std::copy(results.end() - static_cast<ptrdiff_t>(caches), results.end(),
            feed_.end() - static_cast<ptrdiff_t>(caches));
  if (results.size() > caches) {
    results.erase(results.begin() + 1);
    results.resize(1 + caches);
    return results;
  }
  for (size_t i = 0; i < caches; ++i) {
    require_rank(results[i], "a cache", 4);
    Shape empty = results[i].shape();
    empty[2] = 0;
    feed_[model_.first_cache_ + i] = Tensor(results[i].type(), empty);
  }
  feed_[0] = start_;
  return model_.decoder_.run(context_, feed_);
}

std::vector<Tensor> Decoding::run_next(const std::vector<Tokens>& sequences, std::vector<int64_t> parents) {
  const bool is_gpt = model_.kind_ == LanguageModel::Kind::Gpt;
  const int64_t rows = std::ssize(sequences);
  const int64_t length = std::ssize(sequences[0]);
  const auto rows_of = [&](const Tensor& tensor, int64_t axis, const std::vector<int64_t>& chosen) {
    require_rank_at_least(tensor, "a cache", axis + 1);
    return beams_ > 1 ? take(context_.threads(), tensor, axis, chosen) : tensor;
  };
  if (steps_ == 1) {
    parents = items_;
    for (size_t i = 1; i < feed_.size() && !is_gpt; ++i) {
      if (i < model_.first_cache_ || i >= model_.first_cache_ + caches_.size()) feed_[i] = rows_of(feed_[i], 0, items_);
    }
  }
  for (size_t i = 0; i < caches_.size(); ++i)
    feed_[model_.first_cache_ + i] = rows_of(std::exchange(caches_[i], {}), is_gpt ? 1 : 0, parents);
  const int64_t taken = model_.takes_whole_sequence_ ? length : 1;
  feed_[0] = Tensor(ElementType::Int32, {rows, taken});
  for (int64_t row = 0; row < rows; ++row)
    std::copy_n(sequences[row].end() - taken, taken, feed_[0].data<int32_t>() + row * taken);
  if (is_gpt) {
    feed_[1] = Tensor(ElementType::Int32, {rows, 1});
    feed_[2] = filled_with(1, {rows, length});
    const int64_t prompted = prompt_.shape()[1];
    for (int64_t row = 0; row < rows; ++row) {
      feed_[1].data<int32_t>()[row] = static_cast<int32_t>(lengths_[items_[row]] + steps_ - 1);
      std::copy_n(std::as_const(mask_).elements<int32_t>().begin() + items_[row] * prompted, prompted,
                  feed_[2].data<int32_t>() + row * length);
    }
  }
  return model_.decoder_.run(context_, feed_);
}

Tensor Decoding::next_logits(const std::vector<Tokens>& sequences, const std::vector<int64_t>& parents) {
  const bool is_first = steps_ == 0;
  for (int64_t row = 0; is_first && row < std::ssize(sequences); ++row) items_.push_back(row / beams_);
  const std::vector<Tensor> results = is_first ? run_first() : run_next(sequences, parents);
  ++steps_;
  caches_.assign(results.begin() + 1, results.end());
  const Tensor& logits = results[0];
  const int64_t rows = is_first ? prompt_.shape()[0] : std::ssize(sequences);
  if (!kFloats.has(logits.type()) || logits.rank() != 3 || logits.shape()[0] != rows || logits.size() == 0)
    fail_argument("the logits are {}, but must be floats of the shape [{}, positions, vocabulary].", logits, rows);
  Tensor last = take(context_.threads(), logits, 1, {logits.shape()[1] - 1}).cast(ElementType::Float32);
  last.reinterpret(ElementType::Float32, {rows, logits.shape()[2]});
  return is_first ? take(context_.threads(), last, 0, items_) : last;
}

}  // namespace loadstone
