"""What the GPU's kernels cost, as far as that can be counted with no GPU."""
