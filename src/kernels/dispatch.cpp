#include "kernels/dispatch.h"

#include "base/format.h"
#include "base/platform/process.h"
#include "base/utf8.h"

namespace loadstone::kernels {

namespace plain {
extern const KernelTable kTable;
}
namespace sse2 {
extern const KernelTable kTable;
}
namespace avx2 {
extern const KernelTable kTable;
}
namespace avx512 {
extern const KernelTable kTable;
}
namespace neon {
extern const KernelTable kTable;
}

namespace {

struct Variant {
  const KernelTable* table;
  bool runnable;
};

std::vector<Variant> built_variants() {
  return {
      {&plain::kTable, true},
#ifdef LOADSTONE_X86_KERNELS
      {&sse2::kTable, processor().sse2},
      {&avx2::kTable, processor().avx2},
      {&avx512::kTable, processor().avx512},
#endif
#ifdef LOADSTONE_ARM64_KERNELS
      {&neon::kTable, processor().neon},
#endif
  };
}

}  // namespace

const platform::Processor& processor() {
  static const platform::Processor detected = platform::detect_processor();
  return detected;
}

std::vector<const KernelTable*> runnable_tables() {
  std::vector<const KernelTable*> tables;
  for (const Variant& variant : built_variants()) {
    if (variant.runnable) tables.push_back(variant.table);
  }
  return tables;
}

const KernelTable& choose_table(std::string_view cap) {
  const std::string wanted = lower_case(cap);
  const KernelTable* best = &plain::kTable;
  std::vector<std::string> names;
  for (const Variant& variant : built_variants()) {
    if (variant.runnable) best = variant.table;
    if (wanted == variant.table->name) return *best;
    names.emplace_back(variant.table->name);
  }
  if (!cap.empty())
    fail_argument("LOADSTONE_ISA is {}. Set it to {}, or unset it.", in_quotes(cap), join_words(names, "or"));
  return *best;
}

const KernelTable& table() {
  static const KernelTable& chosen = choose_table(platform::environment_variable("LOADSTONE_ISA"));
  return chosen;
}

}  // namespace loadstone::kernels
