"""From the network's probabilities to a road graph and hazards."""
