from .arms import Arm as Arm
from .comparing import compare as compare
from .generation import generate as generate
from .reporting import write_report as write_report
from .showing import show as show
from .study import sweep as sweep
from .tokenizing import encode_files as encode_files
from .tokenizing import train_on_files as train_on_files
