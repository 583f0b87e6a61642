"""Markov decision processes, conjugate priors over them, and agents that explore."""
