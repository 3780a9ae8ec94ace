"""From samples and vectors to runs: canonical order, and which files belong together."""
