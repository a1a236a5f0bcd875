#include "loadstone/text.h"

#include <cstdint>

#include "base/format.h"
#include "base/utf8.h"

namespace loadstone {

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const Utf8Character character = decode_utf8(text);
    const bool control = character.code < 0x20 || (character.code >= 0x7F && character.code < 0xA0);
    const bool escaped = character.length == 0 || control;
    if (escaped) {
      result += message("\\x{:02x}", static_cast<unsigned>(static_cast<uint8_t>(text[0])));
    } else {
      result += text.substr(0, character.length);
    }
    text.remove_prefix(escaped ? 1 : character.length);
  }
  return result;
}

std::string in_quotes(std::string_view text) { return '"' + printable(text) + '"'; }

}  // namespace loadstone
