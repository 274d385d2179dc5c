import pytest
import torch

from foretype.models.devices import choose_devices


@pytest.mark.parametrize(("count", "expected"), [(1, "cpu"), (2, "cuda:1")])
def test_auto_passes_over_a_gpu_that_torch_has_no_kernels_for(count, expected, monkeypatch, caplog):
    def ones(size, device):
        if device == "cuda:0":
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return torch.zeros(size)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr("foretype.models.devices._may_have_gpu", lambda: True)
    assert choose_devices("auto") == [expected]
    assert "Not using cuda:0" in caplog.text
