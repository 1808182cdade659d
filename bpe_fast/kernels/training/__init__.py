"""Kernels that learn BPE merges. `first_pairs` sets the trainer up, and `merge` runs it."""
