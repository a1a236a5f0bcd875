#include "ops/registry.h"

#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

uint32_t bits_or_all(std::initializer_list<int> indices) {
  uint32_t bits = indices.size() == 0 ? UINT32_MAX : 0;
  for (const int index : indices) bits |= 1U << index;
  return bits;
}

Registry all_families() {
  Registry registry;
  register_fused_attention(registry);
  register_group_query_attention(registry);
  register_linear_attention(registry);
  register_multi_head_attention(registry);
  register_packed_attention(registry);
  register_packed_states(registry);
  register_rotary_embedding(registry);
  register_sparse_attention(registry);
  register_standard_attention(registry);

  register_activations(registry);
  register_arithmetic(registry);
  register_bitwise(registry);
  register_cast(registry);
  register_chain(registry);
  register_logic(registry);
  register_math(registry);

  register_containers(registry);
  register_control_flow(registry);
  register_scan(registry);

  register_decoding_steps(registry);
  register_searches(registry);

  register_image_decoder(registry);
  register_regions(registry);
  register_suppression(registry);
  register_resize(registry);
  register_sampling(registry);
  register_unfolding(registry);

  register_einsum(registry);
  register_linear_algebra(registry);
  register_signal(registry);
  register_sparse_product(registry);

  register_encoders(registry);
  register_features(registry);
  register_linear_models(registry);
  register_maps(registry);
  register_trees(registry);

  register_attention_lstm(registry);
  register_blocked_layout(registry);
  register_channel_norm(registry);
  register_convolution(registry);
  register_experts(registry);
  register_fused_forms(registry);
  register_gates(registry);
  register_layer_norm(registry);
  register_losses(registry);
  register_matmul(registry);
  register_norm_factors(registry);
  register_pooling(registry);
  register_recurrent(registry);
  register_reductions(registry);
  register_softmax(registry);
  register_transposed_convolution(registry);

  register_byte_functions(registry);
  register_decoded_weights(registry);
  register_gguf_blocks(registry);
  register_integer_convolution(registry);
  register_integer_matmul(registry);
  register_low_bit_weights(registry);
  register_packed_codes(registry);
  register_quantize_linear(registry);

  register_concat(registry);
  register_cumulative(registry);
  register_early_forms(registry);
  register_gather(registry);
  register_generators(registry);
  register_ordering(registry);
  register_pad(registry);
  register_patterns(registry);
  register_random(registry);
  register_rearrange(registry);
  register_reshape(registry);
  register_scatter(registry);
  register_selection(registry);

  register_ngram_hashes(registry);
  register_string_operators(registry);
  register_vectorizers(registry);
  return registry;
}

}  // namespace

OperatorDefinition& OperatorDefinition::since(int64_t opset) {
  first_opset = opset;
  return *this;
}

OperatorDefinition& OperatorDefinition::inputs(int least, int most) {
  input_counts = {least, std::max(least, most)};
  return *this;
}

OperatorDefinition& OperatorDefinition::plans_with_length(size_t input) {
  planning_inputs |= 1U << input;
  length_input = input;
  return *this;
}

OperatorDefinition& OperatorDefinition::updates_in_place(size_t input, size_t output) {
  caches.push_back({input, output});
  return *this;
}

OperatorDefinition& OperatorDefinition::outputs(int least, int most) {
  output_counts = {least, std::max(least, most)};
  return *this;
}

OperatorDefinition& OperatorDefinition::optional_inputs(std::initializer_list<int> indices) {
  optional_input_bits = bits_or_all(indices);
  return *this;
}

OperatorDefinition& OperatorDefinition::attributes(std::initializer_list<std::string_view> names) {
  return attributes_since(0, names);
}

OperatorDefinition& OperatorDefinition::attributes_before(int64_t opset,
                                                          std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) attribute_names.push_back({.name = std::string(name), .end_opset = opset});
  return *this;
}

OperatorDefinition& OperatorDefinition::attributes_since(int64_t opset, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names)
    attribute_names.push_back({.name = std::string(name), .first_opset = opset});
  return *this;
}

OperatorDefinition& OperatorDefinition::other_attributes(OtherAttributes treatment) {
  unlisted_attributes = treatment;
  return *this;
}

OperatorDefinition& OperatorDefinition::plans_with(std::initializer_list<int> indices) {
  for (const int index : indices) planning_inputs |= 1U << index;
  return *this;
}

OperatorDefinition& OperatorDefinition::widens(TypeSet types) {
  widened_types = types;
  return *this;
}

OperatorDefinition& OperatorDefinition::elementwise() {
  is_elementwise = true;
  return *this;
}

OperatorDefinition& OperatorDefinition::elementwise_with_scalars() {
  has_scalar_parameters = true;
  return *this;
}

OperatorDefinition& OperatorDefinition::keeps_type(size_t input) {
  type_source = input;
  return *this;
}

OperatorDefinition& OperatorDefinition::random() {
  is_random = true;
  return *this;
}

OperatorDefinition& OperatorDefinition::random_like() {
  ignores_elements = true;
  return random();
}

OperatorDefinition& OperatorDefinition::shape_query() {
  is_shape_query = true;
  return *this;
}

OperatorDefinition& OperatorDefinition::strided_inputs(std::initializer_list<int> indices) {
  strided_input_bits = bits_or_all(indices);
  return *this;
}

OperatorDefinition& OperatorDefinition::embeds_inputs() {
  asks_to_embed = true;
  return *this;
}

OperatorDefinition& OperatorDefinition::strided_outputs() {
  has_strided_outputs = true;
  return *this;
}

OperatorDefinition& OperatorDefinition::along_axis(int64_t fallback, int64_t opset) {
  default_axis = fallback;
  axis_opset = opset;
  return *this;
}

OperatorDefinition& OperatorDefinition::along_axes_in(size_t input, bool none_means_all) {
  axes_input = input;
  no_axes_means_all = none_means_all;
  return *this;
}

OperatorDefinition& OperatorDefinition::channels_last_as(std::string_view op_type) {
  channels_last_form = op_type;
  return *this;
}

OperatorDefinition& OperatorDefinition::lowered_by(std::function<void(Graph&, Node&)> removal) {
  lower = std::move(removal);
  return *this;
}

OperatorDefinition& OperatorDefinition::upgrade(std::function<void(Graph&, Node&)> step) {
  upgrades.push_back(std::move(step));
  return *this;
}

OperatorDefinition& OperatorDefinition::was_attribute(const std::string& name, int index, int64_t opset) {
  return attributes_before(opset, {name}).upgrade([=](Graph& graph, Node& node) {
    if (node.opset >= opset || !node.attributes.has(name)) return;
    graph.set_input(node, index, graph.add_constant(name, node.attributes.tensor(name)));
    node.attributes.erase(name);
  });
}

Registry Registry::built_in() {
  // Never destroyed, since a host's threads may use sessions while it exits.
  static const auto* const shared = new Registry(all_families());
  Registry registry;
  registry.base_ = shared;
  return registry;
}

OperatorDefinition& Registry::declare(std::string_view name) {
  const size_t dot = name.rfind('.');
  return declare(name.substr(0, dot == name.npos ? 0 : dot), name.substr(dot + 1));
}

OperatorDefinition& Registry::declare(std::string_view domain, std::string_view op_type) {
  return definitions_[{std::string(domain), std::string(op_type)}] = {};
}

OperatorDefinition& Registry::expand(std::string_view name, void (*write)(Expansion&)) {
  return declare(name).lowered_by([write](Graph& graph, Node& node) {
    Expansion expansion(graph, node);
    write(expansion);
    expansion.finish();
  });
}

const OperatorDefinition* Registry::find(const Node& node) const {
  const auto found = definitions_.find({node.domain, node.op_type});
  if (found != definitions_.end()) return &found->second;
  return base_ != nullptr ? base_->find(node) : nullptr;
}

const OperatorDefinition& Registry::at(const Node& node) const {
  const OperatorDefinition* definition = find(node);
  if (definition == nullptr)
    fail(ErrorCode::NotImplemented, "{} is not supported.", qualified_name(node.domain, node.op_type));
  return *definition;
}

std::vector<std::string> Registry::names() const {
  std::vector<std::string> all = base_ != nullptr ? base_->names() : std::vector<std::string>();
  for (const auto& [key, definition] : definitions_) {
    if (key.first != kFusedDomain) all.push_back(qualified_name(key.first, key.second));
  }
  return all;
}

std::string qualified_name(std::string_view domain, std::string_view op_type) {
  return message("{}{}{}", domain, domain.empty() ? "" : ".", op_type);
}

Node make_node(std::string_view op_type, std::vector<Variable*> inputs, Attributes attributes) {
  return {.op_type = std::string(op_type),
          .opset = kNewestOpset,
          .inputs = std::move(inputs),
          .attributes = std::move(attributes)};
}

void inherit_name(Node& node, const Node& origin) {
  node.name = origin.name;
  node.original_type = origin.original_type.empty() ? origin.op_type : origin.original_type;
}

}  // namespace loadstone
