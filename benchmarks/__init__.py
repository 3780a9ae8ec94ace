"""Speed and memory. Run one with `python -m benchmarks.NAME`, or all with `make benchmarks`."""
