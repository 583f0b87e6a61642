"""The model zoo: one short Pyro program a file, written on the public API alone.

Import a model by name, as in `from causalbrl.models import chain`.
"""
