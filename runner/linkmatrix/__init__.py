"""A build-matrix runner for native GPU and HPC software.

The public Python surface is `linkmatrix.sessions.register`. Every other module is internal.
"""
