// Which terms a thread folds. A task is one part of one result, and has p.lanes threads.

PARAMETERS(ReduceParameters)

int lane_spacing() { return p.lanes_adjacent != 0 ? 1 : kThreads / p.lanes; }
int own_lane() { return thread_number() / lane_spacing() % p.lanes; }

int own_task() {
  const int per_group = kThreads / p.lanes;
  return group_number() * per_group + (p.lanes_adjacent != 0 ? thread_number() / p.lanes : thread_number() % per_group);
}

bool is_task(int task) { return task < p.parts * p.results; }
int first_term(int task) { return task / p.results * p.per_part; }
int end_of_terms(int task) { return is_task(task) ? min(first_term(task) + p.per_part, p.count) : 0; }

// Of the result's first term.
int start_of(int task) {
  int start = 0;
  for (int axis = p.kept_rank - 1, rest = task % p.results; axis >= 0; rest /= p.kept[axis--].x)
    start += rest % p.kept[axis].x * p.kept[axis].y;
  return start;
}

int offset_of_term(int term) {
  int offset = 0;
  for (int axis = p.folded_rank - 1; axis > 0; term /= p.folded[axis--].x)
    offset += term % p.folded[axis].x * p.folded[axis].y;
  return offset + term * p.folded[0].y;
}
