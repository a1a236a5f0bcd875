#include "dlpack.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

namespace loadstone::python {
namespace {

namespace nb = nanobind;

nb::tuple open_capsule(nb::handle capsule) {
  using Shared = nb::ndarray<nb::ro>;
  // Only a cast that succeeds uses the capsule up.
  nb::ndarray<> writable;
  Shared array;
  if (nb::try_cast(capsule, writable, false)) {
    array = Shared(writable);
  } else if (!nb::try_cast(capsule, array, false)) {
    throw nb::type_error("it is not a DLPack capsule, or it has been used before");
  }
  nb::list shape;
  nb::list strides;
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    shape.append(static_cast<int64_t>(array.shape(axis)));
    strides.append(array.stride(axis));
  }
  const nb::capsule owner(new Shared(array), [](void* held) noexcept { delete static_cast<Shared*>(held); });
  const nb::dlpack::dtype type = array.dtype();
  return nb::make_tuple(owner, nb::make_tuple(array.device_type(), array.device_id()),
                        reinterpret_cast<uintptr_t>(array.data()), writable.is_valid(), shape, strides,
                        nb::make_tuple(type.code, type.bits, type.lanes));
}

nb::object make_exporter(nb::handle owner, uintptr_t address, bool writable, const std::vector<size_t>& shape,
                         uint8_t code, uint8_t bits, int device, int number) {
  void* data = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): Python has only the number.
  const nb::dlpack::dtype type = {code, bits, 1};
  const auto make = [&]<class... Marks>() -> nb::object {
    return nb::ndarray<nb::array_api, Marks...>(data, shape.size(), shape.data(), owner, nullptr, type, device, number)
        .cast();
  };
  return writable ? make.operator()<>() : make.operator()<nb::ro>();
}

}  // namespace

void define_dlpack(nb::module_& module) {
  module.def("open_dlpack", open_capsule);
  module.def("dlpack_exporter", make_exporter);
}

}  // namespace loadstone::python
