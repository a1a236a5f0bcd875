#pragma once

#include <string>
#include <vector>

#include "loadstone/custom_operator.h"
#include "loadstone/log.h"
#include "ort_api/options.h"

namespace loadstone::ort_api {

struct DomainContent {
  std::string name;
  std::vector<const CustomOp*> operators;
};

// OrtCustomOpDomain. Session options share its content, so it may be released before them.
struct Domain {
  std::shared_ptr<DomainContent> content;
};

// Loads the library, has it register its operators, and keeps it loaded for as long as anything uses them.
void add_custom_library(Options& options, const std::filesystem::path& library);

// Gives the engine one for each name in the options' domains, and threads that they can share with it.
void add_custom_operators(const Options& options, const Logger& logger, SessionOptions& engine);

}  // namespace loadstone::ort_api
