"""Bounds on any query, in any diagram.

A variable's *cell* is its value under one setting of its parents, and a unit's *response type*
fills in every cell. A *pattern* is a conjunction of cells' values within one district. Records and
queries are polynomials in the chances of patterns. Those that the records identify become numbers,
and the rest are the unknowns of a linear or polynomial program.
"""
