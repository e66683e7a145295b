"""The scripts behind the published figures."""
