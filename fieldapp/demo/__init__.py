"""A simulated town with known answers, for the demo and the tests."""
