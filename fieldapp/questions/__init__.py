"""The desk's questions: times between places, what is within reach, and who is cut off."""
