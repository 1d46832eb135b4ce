"""Faults, and whether the guarantees hold under them. Each program is `drill NAME`."""
