"""Pyro programs, turned into arrays. The only package that imports Pyro or torch."""
