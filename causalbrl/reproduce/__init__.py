"""The experiments of the papers, run again: one module a paper."""
