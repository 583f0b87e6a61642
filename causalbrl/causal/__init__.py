"""Causal diagrams, structural causal models, queries and bounds."""
