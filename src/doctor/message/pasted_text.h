#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "doctor/message/load_failure.h"

namespace loadstone::doctor {

// A message or a log, as people paste it. Phrases are looked for in lower case and without white space, so that neither
// case nor wrapping matters. Positions count in that squeezed form.
class PastedText {
 public:
  struct Span {
    size_t begin = std::string::npos;
    size_t end = std::string::npos;
    explicit operator bool() const { return begin != std::string::npos; }
  };

  // Takes UTF-8 or UTF-16, and undoes what terminals, web pages, Markdown and JSON do to a message.
  static PastedText decode(std::string_view bytes);

  // The part that lies within `reach` characters of the span.
  PastedText around(Span span, size_t reach) const;

  size_t size() const { return squeezed_.size(); }
  char at(size_t position) const { return position < size() ? squeezed_[position] : '\0'; }

  // Finds the earliest match of any of the phrases, which are separated by "|". A number matches only as a whole.
  Span find(std::string_view phrases, size_t from = 0) const;
  Span between(std::string_view before, std::string_view after) const;
  Span quoted_from(size_t from) const;
  Span word_from(size_t from) const;
  // From a position to the end of the first file name with one of the extensions.
  Span file_from(size_t from, std::string_view extensions) const;
  // The path or name that ends at a position.
  Span word_before(size_t end) const;
  // Like word_before, but a path in quotes may contain spaces.
  Span path_before(size_t end) const;

  Spellings read(Span span) const;
  // Reads a span as an identifier, with all spaces removed.
  std::string name(Span span) const;

 private:
  explicit PastedText(std::string text);

  std::string_view gap_before(size_t position) const;

  std::string text_;
  std::string squeezed_;
  std::vector<uint32_t> origins_;
};

}  // namespace loadstone::doctor
