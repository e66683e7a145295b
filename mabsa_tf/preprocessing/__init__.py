"""Word segmentation, tokenization, dependency parsing and batching."""
