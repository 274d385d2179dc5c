"""What the tests share: drivers for the product and its clients, tiny models, and data (`fixtures/`, `clients/`).

The pytest fixtures that are built on these are in `../conftest.py`.
"""

from pathlib import Path

ROOT = Path(__file__).parents[2]
