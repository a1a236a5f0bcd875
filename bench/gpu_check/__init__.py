"""Tests and times the GPU providers on a machine that has only Python and NumPy. `prepare` makes the folder for it."""
