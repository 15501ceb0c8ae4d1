from .duality.report import Report as Report
from .duality.report import Status as Status
