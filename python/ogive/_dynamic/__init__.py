"""Models with memory, and networks inside known equations."""
