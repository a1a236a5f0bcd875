// Values to and from Python.
//
// Arrays of NumPy's own number types cross directly. Everything else crosses as the tuples that loadstone/_values.py
// makes and reads, so that the rules for lists, strings and rare types are written in Python.
#pragma once

#include <nanobind/nanobind.h>

#include <forward_list>
#include <optional>
#include <span>

#include "loadstone/loadstone.h"

namespace loadstone::python {

namespace nb = nanobind;

// Holds Python's arrays in place for as long as tensors borrow them. It is used and destroyed with the GIL held.
class Borrower {
 public:
  Borrower() = default;
  Borrower(const Borrower&) = delete;
  Borrower& operator=(const Borrower&) = delete;
  ~Borrower();

  // Empty unless the object is a dense array of a native number type.
  std::optional<Tensor> try_array(nb::handle object);

  // Empty unless it is a dense array of objects that are all of the type str. They are copied.
  std::optional<Tensor> try_strings(nb::handle object);

  // Takes an array of numbers too, and a _native.Value.
  Value decode(nb::handle encoded);

  std::span<const std::byte> bytes(nb::handle buffer);
  // The pointers in a dense array of objects.
  void* objects_of(nb::handle array);

 private:
  const Py_buffer* try_buffer(nb::handle object, int flags);
  Tensor decode_numbers(nb::handle encoded);

  std::forward_list<Py_buffer> buffers_;
};

// A NumPy array that shares the tensor's memory, or else a tuple. A tensor on a device is copied to the host.
nb::object encode(const Value& value);

// What _values.py would make of a classifier's scores, which are a map for each row. Empty for any other value.
std::optional<nb::list> try_dicts(const Value& value);

// Likewise for a tensor of strings.
std::optional<nb::object> try_string_array(const Value& value);

// As _Type in _native.pyi.
nb::object encode_type(const ValueType& type);

std::span<const std::byte> bytes_of(const nb::bytes& bytes);

// Bytes that are not UTF-8 survive the trip there and back, as they do in file names.
nb::str to_python_text(std::string_view text);
std::string from_python_text(nb::handle text);

}  // namespace loadstone::python
