"""The words in which the checker answers."""

from enum import StrEnum
from typing import Literal

Finding = Literal["holds", "fails", "unknown"]


class Status(StrEnum):
    OPTIMAL = "optimal"
    NOT_OPTIMAL = "not_optimal"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    UNATTAINED = "unattained"
    INCONCLUSIVE = "inconclusive"
