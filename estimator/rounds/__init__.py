"""Ask a model in rounds, through lm-evaluation-harness, until a goal is met. It needs the extra `run`."""
