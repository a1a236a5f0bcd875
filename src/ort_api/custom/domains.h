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

// One for each name in the options' domains.
std::vector<CustomOperator> custom_operators_of(const Options& options, const Logger& logger);

}  // namespace loadstone::ort_api
