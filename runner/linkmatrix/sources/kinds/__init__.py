"""The kinds of source, one to a file. `registry.py` names them."""
