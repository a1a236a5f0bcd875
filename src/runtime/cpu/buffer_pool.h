#pragma once

#include <memory>
#include <vector>

#include "loadstone/tensor.h"

namespace loadstone::cpu {

// Memory for the tensors that outlive a stage, results among them. It keeps each block, and lends it again once
// its tensor is gone. The system would hand large blocks back, and fault their pages in anew on every run.
//
// One thread uses it at a time. Its tensors may be released on any thread, and may outlive it.
class BufferPool {
 public:
  // The tensor is the only holder of its storage's owner, like a new one.
  Tensor make(ElementType type, Shape shape);

  // Lets go of the blocks that the last few runs did not need.
  void end_run();

 private:
  struct Block {
    std::shared_ptr<void> memory;
    size_t bytes;
    int idle_runs = 0;
  };

  const Block& block_for(size_t bytes);

  std::vector<Block> blocks_;
  size_t next_ = 0;  // Runs ask in the same order, so the search starts after the last block lent.
};

}  // namespace loadstone::cpu
