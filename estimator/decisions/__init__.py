"""Questions about several runs: how they differ, whether one is good enough, and which is best."""
