// The loop of tiles.glsl. The shader has chunk_length(), fetch(k), which reads the thread's chunks from step k of the
// depth on into registers, and publish(stage), which puts them in shared memory.

// The first round only fetches, so that the code for that is not repeated.
void sum_tile() {
  const int stage_depth = kStageChunks * chunk_length();
  clear_sums();
  int stage = 0;
  DONT_UNROLL for (int k = first_k; k < end_k + stage_depth; k += stage_depth) {
    if (k < end_k) fetch(k + own_chunk() * chunk_length());
    if (k > first_k) multiply_stage(stage);
    if (kStages == 1) barrier();
    stage = (stage + 1) % kStages;
    if (k < end_k) publish(stage);
    barrier();
  }
}
