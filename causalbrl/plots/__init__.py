"""Pictures of results. Each draws on the matplotlib axes it is given, or on new ones.

Series differ in dash or marker as well as colour, so they survive greyscale printing.
"""

from causalbrl.plots.answers import forest, sensitivity
from causalbrl.plots.diagrams import diagram
from causalbrl.plots.posteriors import posterior
from causalbrl.plots.regimes import tree
from causalbrl.plots.trials import curves, sweep

__all__ = ["curves", "diagram", "forest", "posterior", "sensitivity", "sweep", "tree"]
