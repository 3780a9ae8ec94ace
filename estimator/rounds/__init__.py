"""Ask a model through lm-evaluation-harness, until a goal is met. It needs the extra `run`."""
