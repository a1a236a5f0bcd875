#include "kernels/dispatch.h"

#include <array>
#include <span>

#include "base/format.h"
#include "base/platform/process.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "kernels/typed_table.h"

namespace loadstone::kernels {

namespace plain {
extern const KernelTable kTable;
extern const IntegerTable kIntegerTable;
}  // namespace plain
namespace sse2 {
extern const KernelTable kTable;
extern const IntegerTable kIntegerTable;
}  // namespace sse2
namespace avx2 {
extern const KernelTable kTable;
extern const IntegerTable kIntegerTable;
}  // namespace avx2
namespace avxvnni {
extern const IntegerTable kIntegerTable;
}
namespace avx512 {
extern const KernelTable kTable;
extern const IntegerTable kIntegerTable;
}  // namespace avx512
namespace avx512vnni {
extern const IntegerTable kIntegerTable;
}
namespace x86_matrix {
extern const StagedProducts kAvx512Bf16;
extern const StagedProducts kAmx;
}  // namespace x86_matrix
namespace neon {
extern const KernelTable kTable;
extern const IntegerTable kIntegerTable;
}  // namespace neon
namespace dotprod {
extern const IntegerTable kIntegerTable;
}
namespace arm_matrix {
extern const StagedProducts kMmla;
}

namespace typed {
extern const TypedTable kTypedTable;
}
namespace typed_avx2 {
extern const TypedTable kTypedTable;
}

namespace {

struct Variant {
  const KernelTable* floats;
  IntegerTable integers;
  bool is_offered;
  bool needs_amx = false;

  // Only a process that will use AMX asks for it, since that makes its signal frames larger.
  bool can_run() const { return is_offered && (!needs_amx || platform::request_amx()); }
};

[[maybe_unused]] IntegerTable with_staged(IntegerTable table, const char* name, const StagedProducts& staged) {
  table.name = name;
  table.staged = staged;
  return table;
}

std::span<const Variant> built_variants() {
  static const auto kVariants = std::to_array<Variant>({
      {&plain::kTable, plain::kIntegerTable, true},
#ifdef LOADSTONE_X86_KERNELS
      {&sse2::kTable, sse2::kIntegerTable, processor().sse2},
      {&avx2::kTable, avx2::kIntegerTable, processor().avx2},
#endif
#ifdef LOADSTONE_X86_64_KERNELS
      {&avx2::kTable, avxvnni::kIntegerTable, processor().avx_vnni},
      {&avx512::kTable, avx512::kIntegerTable, processor().avx512},
      {&avx512::kTable, avx512vnni::kIntegerTable, processor().avx512_vnni},
      {&avx512::kTable, with_staged(avx512vnni::kIntegerTable, "avx512bf16", x86_matrix::kAvx512Bf16),
       processor().avx512_bf16},
      {&avx512::kTable, with_staged(avx512vnni::kIntegerTable, "amx", x86_matrix::kAmx), processor().amx, true},
#endif
#ifdef LOADSTONE_ARM64_KERNELS
      {&neon::kTable, neon::kIntegerTable, processor().neon},
      {&neon::kTable, dotprod::kIntegerTable, processor().dotprod},
      {&neon::kTable, with_staged(dotprod::kIntegerTable, "i8mm", arm_matrix::kMmla), processor().i8mm},
#endif
  });
  return kVariants;
}

const Variant& choose_variant(std::string_view cap) {
  const std::string wanted = lower_case(cap);
  const Variant* best = &built_variants().front();
  std::vector<std::string> names;
  for (const Variant& variant : built_variants()) {
    if (variant.can_run()) best = &variant;
    if (wanted == variant.integers.name) return *best;
    names.emplace_back(variant.integers.name);
  }
  if (!cap.empty())
    fail_argument("LOADSTONE_ISA is {}. Set it to {}, or unset it.", in_quotes(cap), join_words(names, "or"));
  return *best;
}

const Variant& chosen_variant() {
  static const Variant& chosen = choose_variant(platform::environment_variable("LOADSTONE_ISA"));
  return chosen;
}

}  // namespace

const platform::Processor& processor() {
  static const platform::Processor detected = platform::detect_processor();
  return detected;
}

std::vector<const KernelTable*> runnable_tables() {
  std::vector<const KernelTable*> tables;
  for (const Variant& variant : built_variants()) {
    if (variant.can_run() && !has(tables, variant.floats)) tables.push_back(variant.floats);
  }
  return tables;
}

std::vector<const IntegerTable*> runnable_integer_tables() {
  std::vector<const IntegerTable*> tables;
  for (const Variant& variant : built_variants()) {
    if (variant.can_run()) tables.push_back(&variant.integers);
  }
  return tables;
}

const KernelTable& choose_table(std::string_view cap) { return *choose_variant(cap).floats; }

const KernelTable& table() { return *chosen_variant().floats; }

const IntegerTable& integer_table() { return chosen_variant().integers; }

const TypedTable& typed_table() {
#ifdef LOADSTONE_X86_KERNELS
  static const bool has_avx2 = std::string_view(table().name).starts_with("avx");
  if (has_avx2) return typed_avx2::kTypedTable;
#endif
  return typed::kTypedTable;
}

}  // namespace loadstone::kernels
