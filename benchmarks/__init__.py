"""Measurements that the docs quote. Run them from a checkout, with the `train` extra."""
