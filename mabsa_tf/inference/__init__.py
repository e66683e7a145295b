"""Engines, the loaded model and batch prediction."""
