"""The parts of a Booster: its model, its predictions, and its rounds of training."""
