"""From item scores to estimates, averages and differences."""
