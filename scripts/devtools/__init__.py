"""What scripts/dev.py and the package's build backend are made of."""
