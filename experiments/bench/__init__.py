"""Our engines against PyTorch baselines: make bench."""
