"""Reads facts from binaries and archives. Nothing here judges them."""
