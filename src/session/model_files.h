// Writing the files of a saved or compiled model.
#pragma once

#include "base/function_ref.h"
#include "base/platform/file_batch.h"
#include "loadstone/saved_model.h"
#include "onnx/tensor_proto.h"

namespace loadstone {

bool are_one_file(const std::filesystem::path& a, const std::filesystem::path& b);

// Adds the model's file and that of its weights to the batch, or hands them to the options' functions. Throws rather
// than write to a file that `is_needed`.
void write_model_files(onnx::Source& source, const ModelOverrides& overrides, SaveOptions options,
                       platform::FileBatch& batch, FunctionRef<bool(const std::filesystem::path&)> is_needed);

}  // namespace loadstone
