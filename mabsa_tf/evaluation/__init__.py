"""Scoring and data validation."""
