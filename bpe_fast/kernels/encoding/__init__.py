"""Kernels that apply BPE merges. `encode` and `short_text` are the ones that Python calls."""
