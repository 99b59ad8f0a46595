"""From a matrix to cells and the graph of their jobs. Nothing here runs or reads anything."""

from linkmatrix.plan.model import Cell, Job, Plan
from linkmatrix.plan.narrowing import cell_condition, narrow
from linkmatrix.plan.planning import make_plan
from linkmatrix.plan.shards import parse_shard, shard

__all__ = ["Cell", "Job", "Plan", "cell_condition", "make_plan", "narrow", "parse_shard", "shard"]
