"""Kernels that read raw text: they find added tokens, check normalization, and cut pieces."""
