"""Which lines a change touches, and which builds compiled them and which tests ran them."""
