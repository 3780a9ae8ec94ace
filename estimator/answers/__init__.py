"""A run's answers to one task: the samples that they come from, their scores, and what went wrong in them."""
