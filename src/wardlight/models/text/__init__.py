"""Models that learn from notes, and the pretraining, tagging and export around them."""
