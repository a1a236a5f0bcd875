// Where a shader says that an index was out of range. The first to fail wins.
layout(binding = 2) buffer Status {
  int failed_check;
  int failed_index;
};

void report(int check, int index) {
  if (atomicCompSwap(failed_check, 0, check) == 0) failed_index = index;
}
