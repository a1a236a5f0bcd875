#include "ort_api/assignment.h"

#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

template <Slot Which, std::string AssignedNode::* Text>
void add_assigned_text(Table& table) {
  table.add<Which>([](const AssignedNode& node) { return (node.*Text).c_str(); });
}

}  // namespace

Assignment::Assignment(const Placement& placement) {
  for (const NodePlacement& placed : placement.nodes) {
    const size_t dot = placed.op_type.rfind('.');
    const bool has_domain = dot != std::string::npos;
    AssignedNode& node = nodes_.emplace_back(
        AssignedNode{placed.site == NodePlacement::Site::Device ? placed.provider : "CPUExecutionProvider", placed.name,
                     placed.op_type.substr(0, has_domain ? dot : 0), placed.op_type.substr(has_domain ? dot + 1 : 0)});
    node.self = &node;
    pointers_.push_back(&node);
  }
}

const Assignment& assignment_of(const SessionHandle& handle) {
  if (handle.assignment) return *handle.assignment;
  fail(ErrorCode::Fail,
       "the session did not record which provider runs each node. Set the configuration entry "
       "session.record_ep_graph_assignment_info to 1.");
}

void add_assignment_functions(Table& table) {
  table.add<Slot::Session_GetEpGraphAssignmentInfo>(
      [](const SessionHandle& handle, const AssignedNode* const*& subgraphs) {
        const std::vector<const AssignedNode*>& nodes = assignment_of(handle).nodes();
        subgraphs = nodes.data();
        return nodes.size();
      });
  table.add<Slot::EpAssignedSubgraph_GetNodes>([](const AssignedNode& subgraph, const AssignedNode* const*& nodes) {
    nodes = &subgraph.self;
    return size_t{1};
  });
  add_assigned_text<Slot::EpAssignedSubgraph_GetEpName, &AssignedNode::provider>(table);
  add_assigned_text<Slot::EpAssignedNode_GetName, &AssignedNode::name>(table);
  add_assigned_text<Slot::EpAssignedNode_GetDomain, &AssignedNode::domain>(table);
  add_assigned_text<Slot::EpAssignedNode_GetOperatorType, &AssignedNode::op_type>(table);
}

}  // namespace loadstone::ort_api
