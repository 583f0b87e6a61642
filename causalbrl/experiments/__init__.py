"""Repeated trials of agents and learners."""
