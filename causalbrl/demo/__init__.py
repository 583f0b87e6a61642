"""The demo: one part a file, each of which prints its numbers and draws them."""
