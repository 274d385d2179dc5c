"""A bundle's Python runs this as it starts. It finds what `foretype add-torch` has added."""

import sys

from foretype.installation import torch_folder

sys.path.append(str(torch_folder()))  # It comes last, so that the bundle's own numpy and tokenizers are used.
