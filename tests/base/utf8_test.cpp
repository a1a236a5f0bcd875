#include "base/utf8.h"

#include <gtest/gtest.h>

namespace loadstone {
namespace {

using namespace std::string_view_literals;

TEST(Utf8, EveryCharacterSurvivesEncodingAndDecoding) {
  for (char32_t code = 0; code <= 0x10FFFF; code = code == 0xD7FF ? 0xE000 : code + 1) {
    std::string text;
    append_utf8(text, code);
    const Utf8Character decoded = decode_utf8(text + "\x80");
    ASSERT_TRUE(decoded.code == code && decoded.length == text.size()) << static_cast<uint32_t>(code);
  }
}

TEST(Utf8, InvalidSequencesHaveNoLength) {
  // A stray continuation, a cut sequence, a wrong continuation, overlong forms, a surrogate, and codes beyond Unicode.
  for (const std::string_view text : {"\x80", "\xE2\x82", "\xC3(", "\xC0\xAF", "\xE0\x80\xAF", "\xED\xA0\x80",
                                      "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80"}) {
    EXPECT_EQ(decode_utf8(text).length, 0U) << testing::PrintToString(text);
  }
}

TEST(Utf8, CodesThatAreNoCharactersAreReplaced) {
  std::string text;
  append_utf8(text, 0xD800);
  append_utf8(text, 0x110000);
  EXPECT_EQ(text, "\uFFFD\uFFFD");
}

TEST(Utf16, OnlyUnpairedSurrogatesAreReplaced) {
  EXPECT_EQ(from_utf16(""), "");
  EXPECT_EQ(from_utf16("x\0\x3D\xD8\x42\xDE\xE9\0"sv), "x\U0001F642\u00E9");
  EXPECT_EQ(from_utf16("\x3D\xD8x\0"sv), "\uFFFDx");
  EXPECT_EQ(from_utf16("\x42\xDEx\0"sv), "\uFFFDx");
  EXPECT_EQ(from_utf16("\x3D\xD8\x3D\xD8\x42\xDE"sv), "\uFFFD\U0001F642");
  EXPECT_EQ(from_utf16("x\0\x3D\xD8\x42"sv), "x\uFFFD");
}

}  // namespace
}  // namespace loadstone
