"""A user's own questions: read from a table, put into prompts, graded, and handed to the harness as a task."""
