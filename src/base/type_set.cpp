#include "base/type_set.h"

namespace loadstone {

std::string to_string(const TypeSet& types) {
  std::vector<std::string> names;
  for (int64_t number = 1; const auto type = element_type_from_onnx(number); ++number) {
    if (types.has(*type)) names.emplace_back(name_of(*type));
  }
  return join_words(names, "or");
}

}  // namespace loadstone
