#include "runtime/cpu/aliasing.h"

namespace loadstone::cpu {

bool Aliasing::place_outputs(int step_number, std::span<const AliasRequest> requests) {
  const Step& step = stage_.steps[step_number];
  for (const int output : step.outputs) {
    if (output == kAbsent) continue;
    const bool exported = stage_.locals[output].export_slot != kAbsent;
    const bool fresh = exported || operands_[output].tensor.type() == ElementType::String;
    locations_[output] = {.root = output,
                          .kind = fresh ? Location::Kind::Fresh : Location::Kind::Arena,
                          .first_step = step_number,
                          .last_step = stage_.locals[output].last_step,
                          .result = exported ? output : kAbsent};
  }

  bool only_aliases = !requests.empty();
  for (const AliasRequest& request : requests) {
    const int input = step.inputs[request.input];
    const int output = step.outputs[request.output];
    switch (request.kind) {
      case AliasRequest::Kind::View: only_aliases = make_view(input, output, request) && only_aliases; break;
      case AliasRequest::Kind::Embed: only_aliases = embed(input, output, request) && only_aliases; break;
      case AliasRequest::Kind::Overwrite: overwrite(step_number, input, output); only_aliases = false;
    }
  }
  return !only_aliases;
}

bool Aliasing::may_be_strided(int local) const {
  return stage_.locals[local].readers_accept_strides && operands_[local].tensor.type() == ElementType::Float32;
}

void Aliasing::move_into(int local, int host, int64_t element_offset, int64_t row_stride) {
  Location& location = locations_[local];
  location.root = locations_[host].root;
  location.offset =
      locations_[host].offset + static_cast<size_t>(element_offset * bits_of(operands_[host].tensor.type()) / 8);
  operands_[local].row_stride = row_stride;
  Location& buffer = locations_[location.root];
  buffer.is_shared = true;
  buffer.first_step = std::min(buffer.first_step, location.first_step);
  buffer.last_step = std::max(buffer.last_step, location.last_step);
}

bool Aliasing::make_view(int whole, int part, const AliasRequest& request) {
  if (operands_[part].tensor.size() == 0) return true;
  if (request.row_stride != 0 && !may_be_strided(part)) return false;
  const int root = locations_[whole].root;
  if (locations_[part].result != kAbsent && locations_[root].kind == Location::Kind::Arena) {
    // A result cannot stay in the arena. If it is the whole buffer, that buffer can leave instead.
    if (operands_[part].tensor.byte_size() != operands_[root].tensor.byte_size()) return false;
    locations_[root].kind = Location::Kind::Fresh;
    locations_[root].result = part;
  }
  move_into(part, whole, request.offset, request.row_stride);
  return true;
}

// The part's maker is only planned so far, so it can still be told to write somewhere else.
bool Aliasing::embed(int part, int whole, const AliasRequest& request) {
  if (operands_[part].tensor.size() == 0) return true;
  const Location& location = locations_[part];
  if (location.root != part || location.is_shared || location.kind != Location::Kind::Arena) return false;
  if (request.row_stride != 0 && !(may_be_strided(part) && stage_.locals[part].maker_accepts_strides)) return false;
  move_into(part, whole, request.offset, request.row_stride);
  return true;
}

void Aliasing::overwrite(int step_number, int input, int output) {
  const int root = locations_[input].root;
  if (locations_[output].root != output || locations_[output].kind != Location::Kind::Arena ||
      stage_.locals[output].may_be_embedded)
    return;
  if (locations_[root].kind != Location::Kind::Arena || locations_[root].last_step != step_number) return;
  const Tensor& old = operands_[input].tensor;
  const Tensor& replacement = operands_[output].tensor;
  if (operands_[input].row_stride != 0 || old.type() != replacement.type() || old.size() != replacement.size()) return;
  // Another input in the same buffer would be read at other places than the output is written.
  for (const int other : stage_.steps[step_number].inputs) {
    if (other != kAbsent && other != input && locations_[other].root == root) return;
  }
  move_into(output, input, 0, 0);
}

}  // namespace loadstone::cpu
