"""Scripts that fetch or make data."""
