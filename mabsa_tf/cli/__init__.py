"""The mabsa-tf command."""
