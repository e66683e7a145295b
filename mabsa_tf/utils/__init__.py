"""Atomic writes and locks, logging, hardware, downloads and optional dependencies."""
