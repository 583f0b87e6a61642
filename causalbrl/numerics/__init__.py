"""Small shared kernels and array helpers."""
