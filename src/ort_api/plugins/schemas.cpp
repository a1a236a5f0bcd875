#include "ort_api/plugins/schemas.h"

#include <charconv>

#include "base/strings.h"
#include "ort_api/arguments.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

// The rows are sorted, and each is "domain|name|version|inputs|outputs|constraints|attributes". Each list has items
// "name=value" between semicolons. A constraint's value is the number of its set of types. An attribute's is its
// default, if it has one, after a letter for its kind: i, f or s, and a capital for a list.
#include "ort_api/plugins/schemas.inc"

int64_t integer_in(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

Tensor default_of(std::string_view text) {
  const bool is_list = text[0] < 'a';
  const std::vector<std::string> items =
      is_list ? split(text.substr(1), ",") : std::vector{std::string(text.substr(1))};
  const Tensor texts = Tensor::of(is_list ? Shape{std::ssize(items)} : Shape(), items);
  const char kind = static_cast<char>(text[0] | 0x20);
  return kind == 's' ? texts : texts.cast(kind == 'i' ? ElementType::Int64 : ElementType::Float32);
}

std::vector<Schema::Operand> items_of(std::string_view list) {
  std::vector<Schema::Operand> items;
  for (const std::string& item : split(list, ";")) {
    const size_t equals = std::min(item.find('='), item.size());
    items.push_back({item.substr(0, equals), item.substr(std::min(equals + 1, item.size()))});
  }
  return items;
}

std::vector<size_t> places_of(const std::vector<Schema::Operand>& operands, const std::string& type) {
  std::vector<size_t> places;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].type == type) places.push_back(i);
  }
  return places;
}

std::unique_ptr<Schema> parse_schema(std::string_view row) {
  const std::vector<std::string> fields = split(row, "|");
  auto schema = std::make_unique<Schema>(Schema{integer_in(fields[2]), items_of(fields[3]), items_of(fields[4])});
  for (const auto& [name, set] : items_of(fields[5])) {
    Schema::Constraint& constraint =
        schema->constraints.emplace_back(Schema::Constraint{name,
                                                            split(kTypeSets[integer_in(set)], ";"),
                                                            {},
                                                            places_of(schema->inputs, name),
                                                            places_of(schema->outputs, name)});
    for (const std::string& type : constraint.types) constraint.type_texts.push_back(type.c_str());
  }
  for (const auto& [name, text] : items_of(fields[6]))
    schema->attributes[name] = text.empty() ? std::nullopt : std::optional(default_of(text));
  return schema;
}

template <std::vector<Schema::Operand> Schema::* List, Slot Count, Slot Name, Slot Type>
void add_schema_operands(Table& table) {
  table.add<Count>([](const Schema& schema) { return (schema.*List).size(); });
  table.add<Name>([](const Schema& schema, size_t index) {
    check_index(index, (schema.*List).size(), "operands");
    return (schema.*List)[index].name.c_str();
  });
  table.add<Type>([](const Schema& schema, size_t index) {
    check_index(index, (schema.*List).size(), "operands");
    const auto found = std::ranges::find(schema.constraints, (schema.*List)[index].type, &Schema::Constraint::name);
    return found != schema.constraints.end() ? &*found : nullptr;
  });
}

template <Slot Which, class T, std::vector<T> Schema::Constraint::* List>
void add_constraint_list(Table& table) {
  table.add<Which>([](const Schema::Constraint& constraint, const T*& items) {
    items = (constraint.*List).data();
    return (constraint.*List).size();
  });
}

}  // namespace

std::unique_ptr<Schema> Schema::find(std::string_view domain, std::string_view op_type, int64_t opset) {
  const std::string key = message("{}|{}|", domain == "ai.onnx" ? "" : domain, op_type);
  const auto text_of = [](const char* row) { return std::string_view(row); };
  const char* newest = nullptr;
  for (const char* const* row = std::ranges::lower_bound(kSchemaRows, std::string_view(key), {}, text_of);
       row != std::end(kSchemaRows) && text_of(*row).starts_with(key) && integer_in(*row + key.size()) <= opset; ++row)
    newest = *row;
  return newest != nullptr && !contains(op_type, "|") ? parse_schema(newest) : nullptr;
}

const Schema* Schemas::of(const NodeDescription& node) {
  const auto [entry, is_new] = found_.try_emplace({node.domain, node.op_type, node.opset});
  if (is_new) entry->second = Schema::find(node.domain, node.op_type, node.opset);
  return entry->second.get();
}

int64_t Schemas::since_version_of(const NodeDescription& node) {
  const Schema* schema = of(node);
  return schema != nullptr ? schema->since_version : node.opset;
}

void Schemas::fill_in_defaults(NodeDescription& node) {
  for (GraphDescription& subgraph : node.subgraphs) {
    for (NodeDescription& inner : subgraph.nodes) fill_in_defaults(inner);
  }
  const Schema* schema = of(node);
  if (schema == nullptr) return;
  for (const auto& [name, fallback] : schema->attributes) {
    if (fallback) node.attributes.try_emplace(name, AttributeDescription{*fallback});
  }
}

void add_schema_functions(Table& table) {
  using Constraint = Schema::Constraint;
  table.add<Slot::GetOpSchema>(
      [](std::string_view name, int opset, std::string_view domain) { return Schema::find(domain, name, opset); });
  table.release<Slot::ReleaseOpSchema, Schema>();
  table.add<Slot::OpSchema_GetSinceVersion>([](const Schema& schema) { return schema.since_version; });
  add_schema_operands<&Schema::inputs, Slot::OpSchema_GetNumInputs, Slot::OpSchema_GetInputName,
                      Slot::OpSchema_GetInputTypeConstraint>(table);
  add_schema_operands<&Schema::outputs, Slot::OpSchema_GetNumOutputs, Slot::OpSchema_GetOutputName,
                      Slot::OpSchema_GetOutputTypeConstraint>(table);
  table.add<Slot::OpSchema_GetTypeConstraintCount>([](const Schema& schema) { return schema.constraints.size(); });
  table.add<Slot::OpSchema_GetTypeConstraint>([](const Schema& schema, size_t index) {
    check_index(index, schema.constraints.size(), "constraints");
    return &schema.constraints[index];
  });
  table.add<Slot::OpSchemaTypeConstraint_GetTypeParamName>(
      [](const Constraint& constraint) { return constraint.name.c_str(); });
  add_constraint_list<Slot::OpSchemaTypeConstraint_GetAllowedTypes, const char*, &Constraint::type_texts>(table);
  add_constraint_list<Slot::OpSchemaTypeConstraint_GetInputIndices, size_t, &Constraint::inputs>(table);
  add_constraint_list<Slot::OpSchemaTypeConstraint_GetOutputIndices, size_t, &Constraint::outputs>(table);
}

}  // namespace loadstone::ort_api
