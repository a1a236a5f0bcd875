// Where a shader says that an index was out of range: the number of the check, then the index. The first to fail wins.
WRITE_BUFFER(2, int, status)

void report(int check, int index) {
  if (atomicCompSwap(status[0], 0, check) == 0) status[1] = index;
}
