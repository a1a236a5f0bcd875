#include "values.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>

#include "ort_api/values.h"

namespace loadstone::python {
namespace {

using Code = nb::dlpack::dtype_code;

// Empty for an array.
std::string_view kind_of(nb::handle encoded) {
  return nb::isinstance<nb::tuple>(encoded) ? nb::cast<std::string_view>(encoded[0]) : "";
}

struct NativeType {
  ElementType type;
  Code code;
};

constexpr auto kNativeTypes = std::to_array<NativeType>({
    {ElementType::Float32, Code::Float},
    {ElementType::Int64, Code::Int},
    {ElementType::Int32, Code::Int},
    {ElementType::Bool, Code::Bool},
    {ElementType::Float16, Code::Float},
    {ElementType::Float64, Code::Float},
    {ElementType::Int8, Code::Int},
    {ElementType::Int16, Code::Int},
    {ElementType::Uint8, Code::UInt},
    {ElementType::Uint16, Code::UInt},
    {ElementType::Uint32, Code::UInt},
    {ElementType::Uint64, Code::UInt},
    {ElementType::Complex64, Code::Complex},
    {ElementType::Complex128, Code::Complex},
});

// The formats are those of Python's struct module. One with a byte order is left to _values.py.
std::optional<ElementType> native_type_of(std::string_view format, Py_ssize_t item_bytes) {
  const auto is_one_of = [&](std::string_view letters) {
    return format.size() == 1 && format.find_first_of(letters) == 0;
  };
  std::optional<Code> code;
  if (is_one_of("efd")) code = Code::Float;
  if (is_one_of("bhilq")) code = Code::Int;
  if (is_one_of("BHILQ")) code = Code::UInt;
  if (format == "?") code = Code::Bool;
  if (format == "Zf" || format == "Zd") code = Code::Complex;
  for (const NativeType& native : kNativeTypes) {
    if (native.code == code && bits_of(native.type) == 8 * item_bytes) return native.type;
  }
  return std::nullopt;
}

nb::object shared_array(const Tensor& tensor, const Shape& shape, Code code, int bits) {
  const std::vector<size_t> sizes(shape.begin(), shape.end());
  const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const nb::dlpack::dtype type = {static_cast<uint8_t>(code), static_cast<uint8_t>(bits), 1};
  return nb::ndarray<nb::numpy>(const_cast<std::byte*>(tensor.data()), sizes.size(), sizes.data(), owner, nullptr, type)
      .cast();
}

nb::list list_of(const Shape& shape) {
  nb::list sizes;
  for (const int64_t size : shape) sizes.append(size);
  return sizes;
}

nb::object encode_tensor(const Tensor& tensor) {
  if (tensor.storage().device != nullptr) return encode_tensor(tensor.clone());
  const auto* native = std::ranges::find(kNativeTypes, tensor.type(), &NativeType::type);
  if (native != kNativeTypes.end()) return shared_array(tensor, tensor.shape(), native->code, bits_of(tensor.type()));

  const nb::list shape = list_of(tensor.shape());
  if (tensor.type() != ElementType::String) {
    const nb::object bytes = shared_array(tensor, {static_cast<int64_t>(tensor.byte_size())}, Code::UInt, 8);
    return nb::make_tuple("bytes", shape, bytes, static_cast<int>(tensor.type()));
  }
  nb::list strings;
  for (const std::string& text : tensor.elements<std::string>()) strings.append(to_python_text(text));
  return nb::make_tuple("strings", shape, strings);
}

// Looked up at first use, so that doctor works where NumPy does not load. The GIL guards it.
nb::handle array_type() {
  static constinit PyObject* type = nullptr;
  if (type == nullptr) type = nb::object(nb::module_::import_("numpy").attr("ndarray")).release().ptr();
  return type;
}

Shape shape_of(const Py_buffer& buffer) {
  Shape shape;
  for (int axis = 0; axis < buffer.ndim; ++axis) shape.push_back(buffer.shape[axis]);
  return shape;
}

Shape shape_from(nb::handle sizes) {
  Shape shape;
  for (const nb::handle size : sizes) shape.push_back(nb::cast<int64_t>(size));
  return shape;
}

}  // namespace

Borrower::~Borrower() {
  for (Py_buffer& buffer : buffers_) PyBuffer_Release(&buffer);
}

const Py_buffer* Borrower::try_buffer(nb::handle object, int flags) {
  if (PyObject_GetBuffer(object.ptr(), &buffers_.emplace_front(), flags) == 0) return &buffers_.front();
  buffers_.pop_front();
  PyErr_Clear();
  return nullptr;
}

std::optional<Tensor> Borrower::try_array(nb::handle object) {
  // NumPy's scalars of rare types, like bytes objects, would pass for arrays of uint8.
  if (!object.type().is(array_type())) return std::nullopt;
  const Py_buffer* buffer = try_buffer(object, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT);
  const std::optional<ElementType> type =
      buffer != nullptr ? native_type_of(buffer->format, buffer->itemsize) : std::nullopt;
  if (!type) return std::nullopt;
  return Tensor::borrow(*type, shape_of(*buffer), buffer->buf);
}

std::optional<Tensor> Borrower::try_strings(nb::handle object) {
  if (!object.type().is(array_type())) return std::nullopt;
  const Py_buffer* buffer = try_buffer(object, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT);
  if (buffer == nullptr || buffer->format != std::string_view("O")) return std::nullopt;
  Tensor strings(ElementType::String, shape_of(*buffer));
  PyObject* const* item = static_cast<PyObject**>(buffer->buf);
  for (std::string& text : strings.elements<std::string>()) {
    if (*item == nullptr || !PyUnicode_CheckExact(*item)) return std::nullopt;
    text = from_python_text(*item++);
  }
  return strings;
}

Tensor Borrower::decode_numbers(nb::handle encoded) {
  if (std::optional<Tensor> array = try_array(encoded)) return std::move(*array);
  const Py_buffer* buffer = try_buffer(nb::cast<nb::tuple>(encoded)[2], PyBUF_SIMPLE);
  const std::optional<ElementType> type = element_type_from_onnx(nb::cast<int64_t>(encoded[3]));
  if (buffer == nullptr || !type || type == ElementType::String) throw nb::type_error("not an encoded tensor");
  Tensor tensor = Tensor::borrow(*type, shape_from(encoded[1]), buffer->buf);
  if (std::cmp_not_equal(tensor.byte_size(), buffer->len)) throw nb::value_error("the bytes do not fit the shape");
  return tensor;
}

Value Borrower::decode(nb::handle encoded) {
  if (encoded.is_none()) return {};
  if (nb::isinstance<ort_api::ValueHandle>(encoded)) return nb::cast<const ort_api::ValueHandle&>(encoded).value;
  const std::string_view kind = kind_of(encoded);
  if (kind == "map") return Map{decode(encoded[1]).tensor(), decode(encoded[2]).tensor()};
  if (kind == "sparse") {
    return SparseTensor{static_cast<SparseTensor::Format>(nb::cast<int>(encoded[1])), shape_from(encoded[2]),
                        decode(encoded[3]).tensor(), decode(encoded[4]).tensor(), decode(encoded[5]).tensor()};
  }
  if (kind == "sequence") {
    Sequence sequence;
    for (const nb::handle item : encoded[1]) sequence.items.push_back(decode(item));
    return sequence;
  }
  if (kind == "strings") {
    const auto texts = nb::cast<nb::list>(encoded[2]);
    Tensor strings(ElementType::String, shape_from(encoded[1]));
    if (std::cmp_not_equal(texts.size(), strings.size())) throw nb::value_error("the strings do not fit the shape");
    auto* next = strings.data<std::string>();
    for (const nb::handle text : texts) *next++ = from_python_text(text);
    return strings;
  }
  return decode_numbers(encoded);
}

void* Borrower::objects_of(nb::handle array) {
  const Py_buffer* view = try_buffer(array, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | PyBUF_WRITABLE);
  if (view == nullptr) throw nb::type_error("not a contiguous array");
  return view->buf;
}

std::span<const std::byte> Borrower::bytes(nb::handle buffer) {
  const Py_buffer* view = try_buffer(buffer, PyBUF_SIMPLE);
  if (view == nullptr) throw nb::type_error("not a contiguous buffer");
  return {static_cast<const std::byte*>(view->buf), static_cast<size_t>(view->len)};
}

std::span<const std::byte> bytes_of(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

nb::object encode(const Value& value) {
  if (value.is_tensor()) return encode_tensor(value.tensor());
  if (value.is_none()) return nb::none();
  if (value.kind() == Value::Kind::Map)
    return nb::make_tuple("map", encode_tensor(value.map().keys), encode_tensor(value.map().values));
  if (value.kind() == Value::Kind::Sparse) {
    const auto& [format, shape, values, indices, row_starts] = value.sparse();
    return nb::make_tuple("sparse", static_cast<int>(format), list_of(shape), encode_tensor(values),
                          encode_tensor(indices), encode_tensor(row_starts));
  }
  nb::list items;
  for (const Value& item : value.sequence().items) items.append(encode(item));
  return nb::make_tuple("sequence", items);
}

std::optional<nb::object> try_string_array(const Value& value) {
  if (!value.is_tensor() || value.tensor().type() != ElementType::String) return std::nullopt;
  // NumPy fills it with None.
  nb::object array =
      array_type()(list_of(value.tensor().shape()), nb::handle(reinterpret_cast<PyObject*>(&PyBaseObject_Type)));
  Borrower borrower;
  auto* item = static_cast<PyObject**>(borrower.objects_of(array));
  for (const std::string& text : value.tensor().elements<std::string>()) {
    const nb::handle replaced = std::exchange(*item++, to_python_text(text).release().ptr());
    replaced.dec_ref();
  }
  return array;
}

std::optional<nb::list> try_dicts(const Value& value) {
  if (value.kind() != Value::Kind::Sequence) return std::nullopt;
  nb::list dicts;
  std::vector<nb::object> labels;
  const Tensor* last_keys = nullptr;
  for (const Value& item : value.sequence().items) {
    if (item.kind() != Value::Kind::Map) return std::nullopt;
    const auto& [keys, scores] = item.map();
    const bool has_strings = keys.type() == ElementType::String;
    if (scores.type() != ElementType::Float32 || (!has_strings && keys.type() != ElementType::Int64))
      return std::nullopt;
    if (last_keys == nullptr || keys.data() != last_keys->data() || keys.size() != last_keys->size()) {
      labels.clear();
      for (int64_t i = 0; i < keys.size(); ++i)
        labels.push_back(has_strings ? to_python_text(keys.data<std::string>()[i]) : nb::cast(keys.data<int64_t>()[i]));
      last_keys = &keys;
    }
    nb::dict dict;
    for (size_t i = 0; i < labels.size(); ++i) {
      if (PyDict_SetItem(dict.ptr(), labels[i].ptr(), nb::float_(scores.data<float>()[i]).ptr()) != 0)
        throw nb::python_error();
    }
    dicts.append(dict);
  }
  return dicts;
}

nb::object encode_type(const ValueType& type) {
  nb::object shape = nb::none();
  if (type.shape) {
    nb::list axes;
    for (const Dimension& axis : *type.shape) {
      axes.append(axis.is_fixed()     ? nb::cast(axis.size)
                  : axis.name.empty() ? nb::object(nb::none())
                                      : to_python_text(axis.name));
    }
    shape = axes;
  }
  return nb::make_tuple(static_cast<int>(type.kind), static_cast<int>(type.element), shape,
                        type.inner ? encode_type(*type.inner) : nb::none(), to_python_text(to_string(type)));
}

nb::str to_python_text(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

std::string from_python_text(nb::handle text) {
  if (std::string_view plain; nb::try_cast(text, plain, false)) return std::string(plain);
  if (!nb::isinstance<nb::bytes>(text) && !nb::isinstance<nb::str>(text)) {
    throw nb::type_error((std::string("expected a str, but found ") + nb::inst_name(text).c_str()).c_str());
  }
  const nb::object bytes = nb::isinstance<nb::bytes>(text)
                               ? nb::borrow(text)
                               : nb::steal(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {PyBytes_AsString(bytes.ptr()), static_cast<size_t>(PyBytes_Size(bytes.ptr()))};
}

}  // namespace loadstone::python
