// Which provider runs each node.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "ort_api/sessions.h"

namespace loadstone::ort_api {

// OrtEpAssignedNode.
struct AssignedNode {
  std::string name;
  std::string domain;
  std::string op_type;
};

// OrtEpAssignedSubgraph: a group that a plug-in compiles, or else one node, as for ORT's CPU and CUDA providers.
struct AssignedSubgraph {
  std::string provider;
  std::vector<const AssignedNode*> nodes;
};

class Assignment {
 public:
  explicit Assignment(const Placement& placement);
  Assignment(const Assignment&) = delete;
  Assignment& operator=(const Assignment&) = delete;

  const std::vector<const AssignedSubgraph*>& subgraphs() const { return pointers_; }

 private:
  std::deque<AssignedNode> nodes_;
  std::deque<AssignedSubgraph> subgraphs_;
  std::vector<const AssignedSubgraph*> pointers_;
};

// Throws unless the session was asked to record it.
const Assignment& assignment_of(const SessionHandle& handle);

}  // namespace loadstone::ort_api
