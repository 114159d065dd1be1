"""Labelled imagery, and the training crops cut from it."""
