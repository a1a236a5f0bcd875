// The staged products for AVX-512 BF16, and those for AMX.
#include "kernels/simd/bfloat16_product.h"
#include "kernels/simd/vector_units.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

namespace {

struct Bfloat16Steps {
  static constexpr int64_t kLeftStride = kPaddedSliceWords;

  static HWY_INLINE void arrange(const StagedTile& /*tile*/) {}

  template <int kRows, int kVectors>
  static HWY_INLINE void add_words(VectorTile<kRows, kVectors>& own, const StagedTile tile, const StagedPanel panel) {
    const auto load = [](const int32_t* words) LOADSTONE_INLINE_LAMBDA {
      __builtin_prefetch(words + kPrefetchedWords);
      return hn::Load(kIntegerTag, words);
    };
    const auto add_products = [](Integers sums, Integers left, Integers right) LOADSTONE_INLINE_LAMBDA {
      __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
      return sums;
    };
    for (int64_t word = 0; word < tile.words; ++word)
      own.add_word(tile.left + word, kLeftStride, panel.right + word * kVectors * kLanes, load, add_products);
  }

  static HWY_INLINE Integers add(Integers a, Integers b) {
    return hn::BitCast(kIntegerTag, hn::Add(hn::BitCast(kTag, a), hn::BitCast(kTag, b)));
  }
};

// AMX has eight registers of up to 16 rows of 16 words. Here all have that size. 0 to 3 are two by two blocks of sums,
// 4 and 5 hold the left side, and 6 and 7 the right. A panel has the layout that they need already.
constexpr int64_t kSide = 16;

// The registers belong to the thread, and other code may have its own shapes for them. So each product sets them up.
// Releasing them keeps their 8 KiB out of context switches.
class AmxRegisters {
 public:
  AmxRegisters() {
    struct alignas(64) Configuration {
      uint8_t palette;
      uint8_t reserved[15];
      uint16_t row_bytes[16];
      uint8_t rows[16];
    };
    static constexpr Configuration kShapes = {
        1, {}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" : : "m"(kShapes));
  }
  AmxRegisters(const AmxRegisters&) = delete;
  AmxRegisters& operator=(const AmxRegisters&) = delete;
  ~AmxRegisters() { __asm__ volatile("tilerelease"); }
};

template <int kRegister>
HWY_INLINE void load_register(const int32_t* from, int64_t stride) {
  __asm__ volatile("tileloadd (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kRegister) : "memory");
}

template <int kRegister>
HWY_INLINE void store_register(void* to, int64_t stride) {
  __asm__ volatile("tilestored %%tmm%c2, (%0,%1,4)" : : "r"(to), "r"(stride), "i"(kRegister) : "memory");
}

template <bool kIsBfloat16>
struct AmxUnit {
  static constexpr int kRows = 2 * kSide;
  static constexpr int64_t kLeftStride = kPaddedSliceWords;

  // The rows after a tile's last keep what they held. Their sums are never read.
  static HWY_INLINE void arrange(const StagedTile& tile) { pad_with_zeros<AmxUnit>(tile, kSide); }

  static HWY_INLINE void multiply(const StagedTile& tile, const StagedPanel& panel) {
    // What follows the panel may not be read, so its last words are padded in a copy.
    alignas(64) int32_t rest[kSide * kPanelWidth];
    const int64_t whole = tile.words / kSide * kSide * panel.width;
    for (int64_t i = 0; tile.words % kSide != 0 && i < kSide * panel.width; i += kLanes) {
      const bool is_inside = whole + i < tile.words * panel.width;
      hn::Store(is_inside ? hn::Load(kIntegerTag, panel.right + whole + i) : hn::Zero(kIntegerTag), kIntegerTag,
                rest + i);
    }
    for (int64_t column = 0; column < panel.width; column += 2 * kSide) {
      with_count<2>((tile.rows + kSide - 1) / kSide, [&]<int kDown>() {
        with_count<2>((panel.width - column) / kSide, [&]<int kAcross>() {
          multiply_blocks<kDown, kAcross>(tile, {panel.right + column, panel.width, panel.sums + column},
                                          rest + column);
        });
      });
    }
  }

  template <int kDown, int kAcross>
  static HWY_NOINLINE void multiply_blocks(const StagedTile& tile, const StagedPanel& panel, const int32_t* rest) {
    const auto for_each_block = [](const auto& body) LOADSTONE_INLINE_LAMBDA {
      body.template operator()<0, 0>();
      if constexpr (kAcross == 2) body.template operator()<0, 1>();
      if constexpr (kDown == 2) body.template operator()<1, 0>();
      if constexpr (kDown == 2 && kAcross == 2) body.template operator()<1, 1>();
    };
    const auto sums_at = [&](int row, int column) { return panel.sums + kSide * (row * kMostStagedColumns + column); };
    for_each_block([&]<int kRow, int kColumn>() {
      if (tile.accumulates) return load_register<2 * kRow + kColumn>(sums_at(kRow, kColumn), kMostStagedColumns);
      __asm__ volatile("tilezero %%tmm%c0" : : "i"(2 * kRow + kColumn));
    });
    for (int64_t word = 0; word < tile.words; word += kSide) {
      const int32_t* right = word + kSide <= tile.words ? panel.right + word * panel.width : rest;
      // Each load comes just before its first use, so that it overlaps the products before it.
      for_each_block([&]<int kRow, int kColumn>() {
        if constexpr (kColumn == 0) load_register<4 + kRow>(tile.left + kRow * kSide * kLeftStride + word, kLeftStride);
        if constexpr (kRow == 0) load_register<6 + kColumn>(right + kColumn * kSide, panel.width);
        add_products<2 * kRow + kColumn, 4 + kRow, 6 + kColumn>();
      });
    }
    for_each_block([&]<int kRow, int kColumn>() {
      store_register<2 * kRow + kColumn>(sums_at(kRow, kColumn), kMostStagedColumns);
    });
  }

  template <int kSums, int kLeft, int kRight>
  static HWY_INLINE void add_products() {
    if constexpr (kIsBfloat16) {
      __asm__ volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
    } else {
      __asm__ volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
    }
  }
};

void multiply_bytes_on_amx(const IntegerPanelProduct& product) {
  const AmxRegisters registers;
  multiply_staged_bytes<AmxUnit<false>>(product);
}

void multiply_bfloat16_on_amx(const Bfloat16PanelProduct& product) {
  const AmxRegisters registers;
  multiply_staged_bfloat16<AmxUnit<true>>(product);
}

}  // namespace

extern constinit const StagedProducts kAvx512Bf16 = {
    .multiply_bfloat16 = multiply_staged_bfloat16<VectorUnit<Bfloat16Steps>>,
    .round_to_bfloat16 = round_to_bfloat16,
};

extern constinit const StagedProducts kAmx = {
    .multiply_bytes = multiply_bytes_on_amx,
    // A block of 16 rows takes as long as two rows with VNNI, and setting up takes some more.
    .fewest_byte_rows = 4,
    .multiply_bfloat16 = multiply_bfloat16_on_amx,
    .round_to_bfloat16 = round_to_bfloat16,
};

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
