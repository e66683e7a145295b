"""The studies behind the manual's tables, and the tables generated from their results."""
