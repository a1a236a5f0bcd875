// Which provider runs each node.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "ort_api/sessions.h"

namespace loadstone::ort_api {

// OrtEpAssignedNode, and OrtEpAssignedSubgraph too: each node is a subgraph, as for ORT's CPU and CUDA providers.
struct AssignedNode {
  std::string provider;
  std::string name;
  std::string domain;
  std::string op_type;
  const AssignedNode* self = nullptr;  // The subgraph's array of nodes.
};

class Assignment {
 public:
  explicit Assignment(const Placement& placement);
  Assignment(const Assignment&) = delete;
  Assignment& operator=(const Assignment&) = delete;

  const std::vector<const AssignedNode*>& nodes() const { return pointers_; }

 private:
  std::deque<AssignedNode> nodes_;
  std::vector<const AssignedNode*> pointers_;
};

// Throws unless the session was asked to record it.
const Assignment& assignment_of(const SessionHandle& handle);

}  // namespace loadstone::ort_api
