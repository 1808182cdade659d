"""Kernels that look pieces up, so that each distinct one is counted or encoded only once."""
