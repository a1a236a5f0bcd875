#include <gtest/gtest.h>

#include "loadstone/loadstone.h"

namespace loadstone {
namespace {

TEST(Shape, KeepsItsSizesAtAnyRankThroughCopiesAndMoves) {
  Shape shape;
  for (int64_t size = 1; size <= 12; ++size) {
    shape.push_back(size);
    Shape copy = shape;
    const Shape moved = std::move(copy);
    EXPECT_EQ(moved, shape);
    EXPECT_EQ(moved.back(), size);
  }
  EXPECT_EQ(shape.element_count(), 479001600);
  EXPECT_EQ(to_string(shape.slice(5, 8)), "[6,7,8]");
}

TEST(Tensor, CopiesShareElementsAndClonesDoNot) {
  const Tensor original = Tensor::of<std::string>({2}, {"a", "b"});
  const Tensor clone = original.clone();
  Tensor(original).elements<std::string>()[0] = "changed";
  EXPECT_EQ(original.elements<std::string>()[0], "changed");
  EXPECT_EQ(clone.elements<std::string>()[0], "a");
}

TEST(Tensor, PacksElementsOfUnderEightBitsFromTheLowestBit) {
  const Tensor packed = Tensor::of<int32_t>({3}, {1, -2, 7}).cast(ElementType::Int4);
  ASSERT_EQ(packed.byte_size(), 2U);
  EXPECT_EQ(packed.data<uint8_t>()[0], 0xE1);
  EXPECT_EQ(packed.data<uint8_t>()[1], 0x07);
}

TEST(Tensor, RefusesMisuse) {
  EXPECT_THROW(Tensor::of<float>({3}, {1}), Error);
  EXPECT_THROW(Tensor::of<float>({1}, {1}).elements<int32_t>(), Error);
  EXPECT_THROW(Tensor(ElementType::Float32, {-1}), Error);
  EXPECT_THROW(Tensor(ElementType::Float32, {INT64_MAX / 2}), Error);
  EXPECT_THROW(Value(Sequence{}).tensor(), Error);
  EXPECT_THROW(Value(Map{Tensor::of<int64_t>({1}, {1}), Tensor::of<float>({0}, {})}), Error);
}

TEST(Text, ControlsAndBrokenBytesAreEscapedAndLettersAreNot) {
  EXPECT_EQ(printable("a\x1b[0m\n\xff\xc2\x9b\xed\xa0\x80"), R"(a\x1b[0m\x0a\xff\xc2\x9b\xed\xa0\x80)");
  EXPECT_EQ(printable("é模🙂"), "é模🙂");
}

}  // namespace
}  // namespace loadstone
