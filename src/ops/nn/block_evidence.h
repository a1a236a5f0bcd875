#pragma once

#include <cstdint>

#include "graph/constant.h"

namespace loadstone {

// Finds whether a model of the domain com.microsoft.nchwc has its channels in blocks of 8 or of 16. The file does not
// state that: it is the width of the processor that saved it.
class BlockEvidence {
 public:
  // These two give certainty, and throw if the model contradicts itself.
  void note_block(int64_t block);
  void note_padding(int64_t used, int64_t padded);

  // Filters of rank 4, whose fastest index is the output's place in its block.
  void note_filters(const Constant& filters);

  // Without any evidence it is this processor's, as ONNX Runtime takes it to be.
  int64_t block() const;

 private:
  int64_t block_ = 0;
  // How much the weights' magnitudes differ between places that are 1, 8 and 16 apart, summed over `samples_` places.
  double neighbours_ = 0, eighths_ = 0, sixteenths_ = 0;
  int64_t samples_ = 0;
};

}  // namespace loadstone
