#include "onnx/graph_extent.h"

#include <optional>
#include <unordered_map>

#include "base/format.h"
#include "base/limits.h"
#include "onnx/graph_proto.h"

namespace loadstone::onnx {
namespace {

// The size of some nodes after their functions are inlined. The sums are floating-point, since they can grow
// exponentially.
struct Extent {
  double nodes = 0;
  double bytes = 0;       // The bytes that inlining adds.
  double references = 0;  // The number of attributes that refer to a caller's attribute, and are not yet resolved.
  int64_t depth = 0;

  void add(const Extent& part, double times = 1) {
    nodes += times * part.nodes;
    bytes += times * part.bytes;
    references += times * part.references;
    depth = std::max(depth, part.depth);
  }
};

class ExtentCounter {
 public:
  ExtentCounter(const Functions& functions, size_t file_bytes)
      : functions_(functions), most_bytes_(static_cast<double>(file_bytes) + limits::kFunctionGrowthBytes) {}

  // `level` is the number of graphs and function calls that enclose this graph.
  Extent of_graph(Bytes graph, int64_t level) {
    check({}, level);
    Extent extent;
    for_each_node_proto(graph, [&](Bytes node) { add_node(node, level, extent); });
    return extent;
  }

 private:
  // The sizes of a function's body and of its attributes' default values.
  struct Measures {
    Extent body;
    Extent defaults;
  };

  void check(const Extent& extent, int64_t level) const {
    if (level + extent.depth > limits::kGraphDepth)
      fail_graph("its graphs and functions are nested deeper than the limit of {}.", limits::kGraphDepth);
    if (extent.nodes > limits::kNodes) {
      fail_graph("it has more nodes than the limit of {}{}.", limits::kNodes,
                 functions_.empty() ? "" : ", once its functions are written out");
    }
    if (extent.bytes > most_bytes_ || extent.references > most_bytes_) {
      fail_graph("writing out its functions would add more than the limit of {}.",
                 describe_bytes(limits::kFunctionGrowthBytes));
    }
  }

  void add_attribute(Bytes message, int64_t level, Extent& extent) {
    const AttributeProto attribute = read_attribute_links(message);
    if (!attribute.reference.empty()) {
      ++extent.references;
    } else if (attribute.graph) {
      Extent inner = of_graph(*attribute.graph, level + 1);
      ++inner.depth;
      extent.add(inner);
    }
  }

  void add_node(Bytes node, int64_t level, Extent& extent) {
    Extent attributes;
    for_each_attribute(node, [&](Bytes attribute) { add_attribute(attribute, level, attributes); });
    const std::optional<NodeProto> call = functions_.empty() ? std::nullopt : std::optional(read_node(node));
    // Every output of a function's node gets a name of its own at each call, and costs about as much as a node.
    extent.nodes += call ? static_cast<double>(std::max<size_t>(call->outputs.size(), 1)) : 1;
    if (const Function* function = call ? functions_.find(*call) : nullptr) {
      // As an upper bound, each attribute reference in the body counts as a copy of all the call's attributes and all
      // the defaults.
      const Measures& measures = measures_of(*function, call->op_type, level + 1);
      attributes.add(measures.defaults);
      for (const Bytes attribute : call->attributes) attributes.bytes += static_cast<double>(attribute.size());
      Extent written = measures.body;
      written.depth += 1 + attributes.depth;
      written.add(attributes, std::exchange(written.references, 0));
      extent.add(written);
    } else {
      extent.add(attributes);
    }
    check(extent, level);
  }

  const Measures& measures_of(const Function& function, const std::string& name, int64_t level) {
    const auto [entry, is_new] = measured_.try_emplace(&function);
    std::optional<Measures>& known = entry->second;
    if (!is_new && !known) fail_graph("the function {} calls itself.", in_quotes(name));
    if (known) return *known;

    check({}, level);
    Measures measures = {.body = {.bytes = static_cast<double>(function.encoded_bytes)}};
    for (const Bytes node : function.nodes) add_node(node, level, measures.body);
    for (const Bytes attribute : function.defaults) {
      add_attribute(attribute, level, measures.defaults);
      measures.defaults.bytes += static_cast<double>(attribute.size());
    }
    if (measures.defaults.references > 0)
      fail_graph("a default in the function {} refers to an attribute, but must be a value.", in_quotes(name));
    return known.emplace(measures);
  }

  const Functions& functions_;
  double most_bytes_;
  // An entry is empty while its function is being measured, which detects recursion.
  std::unordered_map<const Function*, std::optional<Measures>> measured_;
};

}  // namespace

void check_extent(Bytes graph, const Functions& functions, size_t file_bytes) {
  ExtentCounter(functions, file_bytes).of_graph(graph, 0);
}

}  // namespace loadstone::onnx
