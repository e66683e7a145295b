"""The web page and JSON API of `mabsa-tf serve`."""
