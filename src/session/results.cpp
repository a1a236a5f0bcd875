#include "session/results.h"

#include <utility>

#include "base/block_size.h"
#include "base/device.h"
#include "base/format.h"
#include "base/sparse.h"
#include "base/string_storage.h"
#include "base/strings.h"
#include "runtime/planning.h"

namespace loadstone {
namespace {

// A slice would keep its whole parent alive. The allowance is what a recycled block may waste.
bool has_own_memory(const Tensor& tensor) {
  const std::shared_ptr<void>& owner = tensor.storage().owner;
  if (owner.use_count() != 1) return false;
  if (tensor.type() == ElementType::String) return std::cmp_equal(string_count_of(owner), tensor.size());
  return block_size_of(owner) <= tensor.byte_size() + tensor.byte_size() / 4;
}

Tensor unshared_tensor(const Tensor& tensor) { return has_own_memory(tensor) ? tensor : tensor.clone(); }

// For a value that something else holds, and will drop.
Value unshared_item(const Value& value) {
  if (value.is_tensor()) return unshared_tensor(value.tensor());
  if (value.kind() == Value::Kind::Map)
    return Map{unshared_tensor(value.map().keys), unshared_tensor(value.map().values)};
  if (value.kind() == Value::Kind::Sparse)
    return with_parts(value.sparse(), [](const Tensor& part) { return part.clone(); });
  if (value.is_none()) return value;
  Sequence sequence;
  const Value* last = nullptr;
  for (const Value& item : value.sequence().items) {
    // A classifier's maps have one list of labels, and their copies may share one too.
    const bool repeats_keys = last != nullptr && last->kind() == Value::Kind::Map && item.kind() == Value::Kind::Map &&
                              last->map().keys.data() == item.map().keys.data() &&
                              last->map().keys.size() == item.map().keys.size();
    sequence.items.push_back(repeats_keys ? Map{sequence.items.back().map().keys, unshared_tensor(item.map().values)}
                                          : unshared_item(item));
    last = &item;
  }
  return sequence;
}

// The value, with a copy in place of each tensor whose memory is borrowed, has another holder, or is part of a much
// larger block.
Value unshared(Value value, Stream* stream) {
  if (const Device* device = device_of(value))
    return value.tensor().storage().owner.use_count() == 1 ? value : copy_to(value.tensor(), device, stream);
  if (value.is_tensor() && has_own_memory(value.tensor())) return value;
  return unshared_item(value);
}

bool overlap(const Tensor& a, const Tensor& b) {
  const Storage& first = a.storage();
  const Storage& second = b.storage();
  if (first.device != second.device) return false;
  if (first.device != nullptr) {
    return first.buffer == second.buffer && first.offset < second.offset + b.byte_size() &&
           second.offset < first.offset + a.byte_size();
  }
  const std::less<> before;
  return before(a.data(), b.data() + b.byte_size()) && before(b.data(), a.data() + a.byte_size());
}

// How many tensors of the values lie in part in this one's memory.
size_t count_overlaps(const Tensor& tensor, std::span<const Value> values) {
  size_t count = 0;
  for (const Value& value : values) {
    if (value.is_tensor()) {
      count += overlap(tensor, value.tensor()) ? 1 : 0;
    } else if (value.kind() == Value::Kind::Sequence) {
      count += count_overlaps(tensor, value.sequence().items);
    } else if (value.kind() == Value::Kind::Map) {
      count += overlap(tensor, value.map().keys) || overlap(tensor, value.map().values) ? 1 : 0;
    } else if (value.kind() == Value::Kind::Sparse) {
      const SparseTensor& sparse = value.sparse();
      for (const Tensor* part : {&sparse.values, &sparse.indices, &sparse.row_starts})
        count += overlap(tensor, *part) ? 1 : 0;
    }
  }
  return count;
}

}  // namespace

Results::Results(const Signature& signature, std::span<const CachePorts> caches, std::span<const Value> arguments,
                 std::span<NamedValue> outputs, const RunOptions& options, Stream* stream)
    : signature_(signature), outputs_(outputs), options_(options), stream_(stream), slots_(signature.outputs().size()) {
  for (const NamedValue& output : outputs) {
    const size_t slot = signature.output_index(output.name);
    if (output.value.is_tensor()) {
      offer(slot, output, caches, arguments);
    } else if (has(options.outputs_on_device, output.name)) {
      slots_[slot] = request_on_device();
    }
  }
}

void Results::offer(size_t slot, const NamedValue& output, std::span<const CachePorts> caches,
                    std::span<const Value> arguments) {
  const Tensor& memory = output.value.tensor();
  const Device* device = memory.storage().device;
  signature_.require_own_device(device, [&] { return "output " + in_quotes(output.name); });
  require_memory(memory, "output");
  if (device == nullptr && !is_aligned(memory)) return;
  const auto cache = std::ranges::find(caches, slot, &CachePorts::output);
  const bool is_cache = cache != caches.end() && has_layout_of(arguments[cache->input], memory) &&
                        share_start(arguments[cache->input].tensor(), memory);
  if (is_cache) shared_caches_.push_back(*cache);
  if (count_overlaps(memory, arguments) <= (is_cache ? 1 : 0) && count_overlaps(memory, slots_) == 0) {
    slots_[slot] = output.value;
  } else if (device != nullptr) {
    slots_[slot] = request_on_device();
  }
}

void Results::deliver_all(const Device* main_device) {
  std::vector<Value> chosen;
  chosen.reserve(outputs_.size());
  for (const NamedValue& output : outputs_) {
    const size_t slot = signature_.output_index(output.name);
    Value& result = chosen.emplace_back(slots_[slot]);
    // A sparse initializer was made dense at load.
    if (result.is_tensor() && signature_.outputs()[slot].type.kind == ValueType::Kind::Sparse)
      result = sparse_of(on_device(result.tensor(), nullptr, stream_));
    const auto cache = std::ranges::find(shared_caches_, slot, &CachePorts::output);
    if (cache == shared_caches_.end() || !output.value.is_tensor() || has_layout_of(result, output.value.tensor()))
      continue;
    fail_argument("the cache that input {} and output {} share is too small: it is {}, and the run needs {}.",
                  in_quotes(signature_.input_name(cache->input)), in_quotes(output.name), output.value, result);
  }
  slots_.clear();
  // Every result is made safe before the first is delivered, which may overwrite an input that others borrow.
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Value& given = outputs_[i].value;
    if (given.is_tensor() && chosen[i].is_tensor() && share_start(given.tensor(), chosen[i].tensor())) continue;
    const bool stays =
        given.is_tensor() ? device_of(given) != nullptr : has(options_.outputs_on_device, outputs_[i].name);
    if (device_of(chosen[i]) != nullptr && !stays) chosen[i] = copy_to(chosen[i].tensor(), nullptr, stream_);
    const bool is_movable = chosen[i].is_tensor() && chosen[i].tensor().type() != ElementType::String;
    if (stays && !given.is_tensor() && is_movable && has_addresses(main_device))
      chosen[i] = on_device(chosen[i].tensor(), main_device, stream_);
    chosen[i] = unshared(std::move(chosen[i]), stream_);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i].value.is_tensor()) {
      deliver(chosen[i], outputs_[i], stream_);
    } else {
      outputs_[i].value = std::move(chosen[i]);
    }
  }
}

void deliver(const Value& result, NamedValue& output, Stream* stream) {
  Tensor& target = output.value.tensor();
  if (!has_layout_of(result, target)) {
    fail_argument("output {} is {}, but the tensor given for it is {}. Give one of that type and shape, or none.",
                  in_quotes(output.name), result, target);
  }
  copy_across(result.tensor(), target, stream);
}

}  // namespace loadstone
