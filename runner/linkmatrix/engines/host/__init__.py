"""The engine with no container."""
