"""Seeds for the tests that try random cases."""

import pytest


def seeds(count, quick):
    """Gives `count` seeds. All but the first `quick` of them are marked as slow."""
    return [pytest.param(seed, marks=() if seed < quick else pytest.mark.slow) for seed in range(count)]
