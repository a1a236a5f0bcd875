#include "base/memory_budget.h"

#include <utility>

#include "base/format.h"

namespace loadstone {
namespace {

constinit thread_local MemoryBudget* current_budget = nullptr;

}  // namespace

void MemoryBudget::take(size_t bytes) {
  size_t used = used_.load(std::memory_order_relaxed);
  do {
    if (bytes > limit_ - used) {
      const auto describe = [](size_t count) { return describe_bytes(static_cast<int64_t>(count)); };
      fail(ErrorCode::Fail,
           "out of memory: the session's limit is {}, of which {} are in use, and {} more are needed. Raise the limit, "
           "use smaller inputs, or release earlier results.",
           describe(limit_), describe(used), describe(bytes));
    }
  } while (!used_.compare_exchange_weak(used, used + bytes, std::memory_order_relaxed));
}

BudgetScope::BudgetScope(MemoryBudget* budget) : outer_(std::exchange(current_budget, budget)) {}

BudgetScope::~BudgetScope() { current_budget = outer_; }

MemoryBudget* BudgetScope::current() { return current_budget; }

MemoryCharge::MemoryCharge(size_t bytes)
    : budget_(current_budget != nullptr ? current_budget->shared_from_this() : nullptr) {
  add(bytes);
}

void MemoryCharge::add(size_t bytes) {
  if (!budget_) return;
  budget_->take(bytes);
  bytes_ += bytes;
}

MemoryCharge::~MemoryCharge() {
  if (budget_) budget_->give_back(bytes_);
}

}  // namespace loadstone
