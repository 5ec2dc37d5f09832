from ._evaluate import Evaluation as Evaluation
from ._evaluate import evaluate as evaluate
from ._export import export as export
from ._export import read_log as read_log
from .calibration.calibrate import calibrate as calibrate
from .calibration.result import Calibration as Calibration
from .labels.feedback import record_feedback as record_feedback
from .labels.sheet import label as label
