"""Runs seeded work through each CUDA library that PyTorch uses, and prints a digest of each result as JSON."""

import hashlib
import json
import os

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # for repeatable results
os.environ["USE_PYTORCH_KERNEL_CACHE"] = "0"  # so that NVRTC compiles each time

import torch
from torch.cuda.jiterator import _create_jit_fn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
matrix = torch.randn(256, 256, device="cuda")
image = torch.randn(8, 16, 32, 32, device="cuda", requires_grad=True)
weight = torch.randn(32, 16, 3, 3, device="cuda", requires_grad=True)
query = torch.randn(2, 4, 128, 64, device="cuda", dtype=torch.float16)

convolved = functional.conv2d(image, weight)
convolved.square().sum().backward()
results = {
    "random numbers": matrix,
    "matrix product": matrix @ matrix,
    "FFT": torch.view_as_real(torch.fft.fft2(matrix)),
    "convolution": convolved,
    "its backward pass": torch.cat([image.grad.flatten(), weight.grad.flatten()]),
    "inverse": torch.linalg.inv(matrix),
    "NVRTC kernel": _create_jit_fn("template <typename T> T wave(T x) { return ::sin(x) * x + T(1); }")(matrix),
}
for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION):
    with sdpa_kernel(backend):
        results[backend.name.lower().replace("_", " ")] = functional.scaled_dot_product_attention(query, query, query)

for name, result in results.items():
    assert result.isfinite().all() and result.any(), name
print(
    json.dumps({name: hashlib.sha256(repr(result.tolist()).encode()).hexdigest() for name, result in results.items()})
)
