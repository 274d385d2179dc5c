import pytest

from support.commands import foretype


@pytest.fixture(scope="session")
def packed_model(real_folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("packed") / "smollm2.foretype"
    result = foretype("pack", "smollm2-135m", "--output", path)
    assert result.returncode == 0, result.stderr
    return path
