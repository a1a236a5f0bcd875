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

// Loads the library, has it register its operators, and keeps it loaded for as long as anything uses them.
void add_custom_library(Options& options, const std::filesystem::path& library);

// One for each name in the options' domains.
std::vector<CustomOperator> custom_operators_of(const Options& options, const Logger& logger);

}  // namespace loadstone::ort_api
