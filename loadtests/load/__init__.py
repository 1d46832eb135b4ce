"""Load of a chosen shape, size and rate, on a standalone of its own or on your deployment."""
