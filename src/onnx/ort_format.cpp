#include "onnx/ort_format.h"

#include <charconv>
#include <unordered_map>

#include "base/format.h"
#include "base/limits.h"
#include "onnx/fields.h"
#include "onnx/flat_table.h"
#include "onnx/function_proto.h"
#include "onnx/type_proto.h"

namespace loadstone::onnx {
namespace {

// The versions differ in what they add, and in ORT's record of its own kernels, which is not read.
constexpr int kNewestOrtFormat = 6;
constexpr std::string_view kOrtFileLocation = "the .ort file";

// The fields of the tables in ORT's schema, ort.fbs.
struct OrtSession {
  enum { kVersion, kModel };
};
struct OrtModel {
  enum {
    kIrVersion,
    kOpsets,
    kProducer,
    kProducerVersion,
    kDomain,
    kVersion,
    kDescription,
    kGraph,
    kGraphDescription,
    kProperties
  };
};
struct OrtGraph {
  enum { kInitializers, kValues, kNodes, kInputs = 5, kOutputs, kSparseInitializers };
};
struct OrtNode {
  enum { kName, kDomain = 2, kOperator = 5, kInputs = 8, kOutputs, kAttributes };
};
struct OrtAttribute {
  enum { kName, kKind = 2, kFloat, kInteger, kString, kTensor, kGraph, kFloats, kIntegers, kStrings };
};
struct OrtTensor {
  enum { kName, kDims = 2, kType, kData, kStrings, kExternalOffset };
};
struct OrtSparseTensor {
  enum { kValues, kIndices, kDims };
};
struct OrtValueInfo {
  enum { kName, kType = 2 };
};
struct OrtType {
  enum { kDenotation, kKind, kContent };
  enum { kTensor = 1, kSequence, kMap };
};
struct OrtDimension {
  enum { kKind, kSize, kName };
  enum { kFixed = 1, kNamed };
};

class OrtTranslator {
 public:
  explicit OrtTranslator(Bytes file) : file_(file), room_(file.size() + uint64_t{limits::kFunctionGrowthBytes}) {}

  std::string model(const FlatTable& table) {
    std::string message;
    write_integer_field(message, kModelIrVersion, table.number<int64_t>(OrtModel::kIrVersion));
    put_text(message, kModelProducerName, table.text(OrtModel::kProducer));
    put_text(message, kModelProducerVersion, table.text(OrtModel::kProducerVersion));
    put_text(message, kModelDomain, table.text(OrtModel::kDomain));
    write_integer_field(message, kModelVersion, table.number<int64_t>(OrtModel::kVersion));
    put_text(message, kModelDescription, table.text(OrtModel::kDescription));
    table.for_each_table(OrtModel::kOpsets, [&](const FlatTable& opset) {
      write_bytes_field(message, kModelOpset, write_opset(charged(opset.text(0)), opset.number<int64_t>(1)));
    });
    table.for_each_table(OrtModel::kProperties, [&](const FlatTable& entry) {
      write_bytes_field(message, kModelProperty, write_entry(charged(entry.text(0)), charged(entry.text(1))));
    });
    if (!table.table(OrtModel::kGraph).is_present()) fail(ErrorCode::InvalidProtobuf, "it has no graph");
    std::string main = graph(table.table(OrtModel::kGraph), 0);
    put_text(main, kGraphDescription, table.text(OrtModel::kGraphDescription));
    write_bytes_field(message, kModelGraph, main);
    return message;
  }

 private:
  // Every object that is visited is charged, since a small file can refer to one of them any number of times.
  std::string_view charged(std::string_view bytes) {
    constexpr uint64_t kLeastCharge = 8;
    const uint64_t charge = std::max<uint64_t>(bytes.size(), kLeastCharge);
    if (charge > room_)
      fail_graph("written out, its shared parts would add more than the limit of {}.",
                 describe_bytes(limits::kFunctionGrowthBytes));
    room_ -= charge;
    return bytes;
  }

  void put_text(std::string& message, uint32_t field, std::string_view text) {
    write_bytes_field(message, field, charged(text));
  }

  void put_texts(std::string& message, uint32_t field, const FlatTable& table, int list) {
    table.for_each_text(list, [&](std::string_view text) { put_text(message, field, text); });
  }

  void put_integers(std::string& message, uint32_t field, const FlatTable& table, int list) {
    charged(text_of(table.vector(list, sizeof(int64_t))));
    table.for_each_integer(list, [&](int64_t integer) { write_integer_field(message, field, integer); });
  }

  std::string graph(const FlatTable& table, int64_t depth) {
    if (depth > limits::kGraphDepth)
      fail_graph("its graphs are nested deeper than the limit of {}.", limits::kGraphDepth);
    std::string message;
    put_text(message, kGraphName, "graph");
    table.for_each_table(OrtGraph::kNodes,
                         [&](const FlatTable& one) { write_bytes_field(message, kGraphNode, node(one, depth)); });
    table.for_each_table(OrtGraph::kInitializers,
                         [&](const FlatTable& one) { write_bytes_field(message, kGraphInitializer, tensor(one)); });
    table.for_each_table(OrtGraph::kSparseInitializers, [&](const FlatTable& one) {
      std::string sparse;
      write_bytes_field(sparse, 1, tensor(one.table(OrtSparseTensor::kValues)));
      write_bytes_field(sparse, 2, tensor(one.table(OrtSparseTensor::kIndices)));
      put_integers(sparse, 3, one, OrtSparseTensor::kDims);
      write_bytes_field(message, kGraphSparseInitializer, sparse);
    });

    std::unordered_map<std::string_view, FlatTable> types;
    table.for_each_table(OrtGraph::kValues, [&](const FlatTable& one) {
      types.try_emplace(charged(one.text(OrtValueInfo::kName)), one.table(OrtValueInfo::kType));
    });
    const auto put_ports = [&](uint32_t field, int list) {
      table.for_each_text(list, [&](std::string_view name) {
        const auto found = types.find(charged(name));
        write_bytes_field(message, field,
                          write_value_info(name, found != types.end() ? type(found->second, 0) : ValueType()));
      });
    };
    put_ports(kGraphInput, OrtGraph::kInputs);
    put_ports(kGraphOutput, OrtGraph::kOutputs);
    return message;
  }

  std::string node(const FlatTable& table, int64_t depth) {
    std::string message;
    put_text(message, kNodeName, table.text(OrtNode::kName));
    put_text(message, kNodeDomain, table.text(OrtNode::kDomain));
    put_text(message, kNodeOpType, table.text(OrtNode::kOperator));
    put_texts(message, kNodeInput, table, OrtNode::kInputs);
    put_texts(message, kNodeOutput, table, OrtNode::kOutputs);
    table.for_each_table(OrtNode::kAttributes, [&](const FlatTable& one) {
      write_bytes_field(message, kNodeAttribute, attribute(one, depth));
    });
    return message;
  }

  std::string attribute(const FlatTable& table, int64_t depth) {
    std::string message;
    const auto kind = table.number<int32_t>(OrtAttribute::kKind);
    put_text(message, kAttributeName, table.text(OrtAttribute::kName));
    write_integer_field(message, kAttributeKind, kind);
    switch (static_cast<AttributeKind>(kind)) {
      case AttributeKind::Float:
        write_real_field(message, kAttributeFloat, table.number<float>(OrtAttribute::kFloat));
        break;
      case AttributeKind::Integer:
        write_integer_field(message, kAttributeInteger, table.number<int64_t>(OrtAttribute::kInteger));
        break;
      case AttributeKind::String: put_text(message, kAttributeString, table.text(OrtAttribute::kString)); break;
      case AttributeKind::Tensor:
        write_bytes_field(message, kAttributeTensor, tensor(table.table(OrtAttribute::kTensor)));
        break;
      case AttributeKind::Graph:
        write_bytes_field(message, kAttributeGraph, graph(table.table(OrtAttribute::kGraph), depth + 1));
        break;
      case AttributeKind::Floats:
        put_text(message, kAttributeFloats, text_of(table.vector(OrtAttribute::kFloats, sizeof(float))));
        break;
      case AttributeKind::Integers: put_integers(message, kAttributeIntegers, table, OrtAttribute::kIntegers); break;
      case AttributeKind::Strings: put_texts(message, kAttributeStrings, table, OrtAttribute::kStrings); break;
      default: break;
    }
    return message;
  }

  static ElementType element_type(const FlatTable& table, int field) {
    const auto number = table.number<int32_t>(field);
    const std::optional<ElementType> known = element_type_from_onnx(number);
    if (!known && number != 0)
      fail_graph("it has element type number {}, which the ONNX standard does not define.", number);
    return known.value_or(ElementType::Undefined);
  }

  std::string tensor(const FlatTable& table) {
    const std::string_view name = charged(table.text(OrtTensor::kName));
    if (table.number<int64_t>(OrtTensor::kExternalOffset, -1) >= 0)
      fail_graph("tensor {} has its data in another file, as only a training checkpoint may.", in_quotes(name));
    const ElementType element = element_type(table, OrtTensor::kType);
    Shape shape;
    charged(text_of(table.vector(OrtTensor::kDims, sizeof(int64_t))));
    table.for_each_integer(OrtTensor::kDims, [&](int64_t size) { shape.push_back(size); });
    const Bytes data = table.vector(OrtTensor::kData, 1);
    charged(text_of(data));
    if (!data.empty())
      return write_external_tensor(name, element, shape, kOrtFileLocation,
                                   static_cast<uint64_t>(data.data() - file_.data()), data.size());
    std::string message = write_tensor_header(name, element, shape);
    put_texts(message, kTensorStrings, table, OrtTensor::kStrings);
    return message;
  }

  ValueType type(const FlatTable& table, int depth) {
    if (depth > kDeepestType) fail_graph("a value's type is nested more than {} deep.", kDeepestType);
    ValueType result = {.denotation = std::string(charged(table.text(OrtType::kDenotation)))};
    const auto kind = table.number<int8_t>(OrtType::kKind);
    const FlatTable content = table.table(OrtType::kContent);
    if (kind == OrtType::kTensor) {
      result.kind = ValueType::Kind::Tensor;
      result.element = element_type(content, 0);
      if (content.table(1).is_present()) result.shape = dimensions(content.table(1));
    } else if (kind == OrtType::kSequence || kind == OrtType::kMap) {
      result.kind = kind == OrtType::kMap ? ValueType::Kind::Map : ValueType::Kind::Sequence;
      if (kind == OrtType::kMap) result.element = element_type(content, 0);
      result.inner = std::make_shared<ValueType>(type(content.table(kind == OrtType::kMap ? 1 : 0), depth + 1));
    }
    return result;
  }

  std::vector<Dimension> dimensions(const FlatTable& shape) {
    std::vector<Dimension> all;
    shape.for_each_table(0, [&](const FlatTable& one) {
      if (std::ssize(all) == limits::kRank) fail_graph("a value has more axes than the limit of {}.", limits::kRank);
      const FlatTable value = one.table(0);
      const auto kind = value.number<int8_t>(OrtDimension::kKind);
      all.push_back({kind == OrtDimension::kFixed ? value.number<int64_t>(OrtDimension::kSize) : -1,
                     std::string(kind == OrtDimension::kNamed ? charged(value.text(OrtDimension::kName)) : ""),
                     std::string(charged(one.text(1)))});
    });
    return all;
  }

  Bytes file_;
  uint64_t room_;
};

std::string translated_model(Bytes file) {
  const FlatTable session = FlatTable::root_of(file);
  const std::string_view text = session.text(OrtSession::kVersion);
  int version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  if (version > kNewestOrtFormat) {
    fail(ErrorCode::NotImplemented,
         "this .ort file has format version {}, but this Loadstone reads them up to {}. Use the .onnx file that it was "
         "converted from.",
         version, kNewestOrtFormat);
  }
  return OrtTranslator(file).model(session.table(OrtSession::kModel));
}

}  // namespace

void translate_ort_format(Source& source) {
  if (!FlatTable::has_identifier(source.file.bytes, "ORTM")) return;
  try {
    const auto model = std::make_shared<std::string>(translated_model(source.file.bytes));
    source.ort_file_bytes = source.file.bytes.size();
    source.external.supply(std::string(kOrtFileLocation), source.file);
    source.file = {std::as_bytes(std::span(*model)), model};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidProtobuf) throw;
    fail(error.code(), "this is not a whole .ort model: {}. Download or convert it again.", error.what());
  }
}

}  // namespace loadstone::onnx
