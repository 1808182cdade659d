from .generation import generate as generate
from .reporting import write_report as write_report
from .study import sweep as sweep
from .tokenizing import encode_files as encode_files
from .tokenizing import show_tokens as show_tokens
from .tokenizing import train_on_files as train_on_files
