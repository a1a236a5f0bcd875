// What libFuzzer calls. The argument --target=NAME, which libFuzzer ignores, picks the parser.
#include <cstdio>
#include <cstdlib>

#include "fuzz/target.h"

namespace {

const loadstone::fuzz::Target* chosen = nullptr;

std::string_view text_of(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
#pragma GCC visibility push(default)
extern "C" {

int LLVMFuzzerInitialize(int* count, char*** arguments) {
  std::string names;
  for (const loadstone::fuzz::Target& target : loadstone::fuzz::targets()) {
    const std::string flag = "--target=" + std::string(target.name);
    for (const char* argument : std::span(*arguments, static_cast<size_t>(*count))) {
      if (argument == flag) chosen = &target;
    }
    names += " " + flag;
  }
  if (chosen != nullptr) return 0;
  std::fprintf(stderr, "Give one of:%s\n", names.c_str());
  std::exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->run(text_of(data, size));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  // Some inputs are damaged blindly even so, for the sake of the reader of the encoding itself.
  if (chosen->mutate == nullptr || seed % 16 == 0) return LLVMFuzzerMutate(data, size, room);
  const std::string changed = chosen->mutate(text_of(data, size), seed);
  return changed.copy(reinterpret_cast<char*>(data), room);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
