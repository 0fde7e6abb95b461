"""The surveyed wheels."""

GPU = """
    bitsandbytes==0.50.2 catboost==1.2.10 ctranslate2==4.9.4 cuda-bindings==13.5.1 cupy-cuda13x==14.2.0
    jax-cuda13-pjrt==0.12.1 jax-cuda13-plugin==0.12.1 libcudf-cu12==26.10.2 pylibcudf-cu12==26.10.2
    sglang-kernel==0.4.10 tensorflow==2.22.0 torch==2.11.0 torchao==0.18.0 torchaudio==2.8.0 torchaudio==2.11.0
    torchaudio==2.11.1 torchcodec==1.0.0 torchvision==0.26.0 transformer-engine-cu12==2.21.0 triton==3.9.0
    vllm==0.35.0 warp-lang==1.20.1 xformers==0.0.32.post2 xgboost==3.4.1
"""

# These were chosen after the rules were written.
FURTHER_GPU = """
    cuda-core==1.3.1 cvcuda-cu12==0.19.0 faiss-gpu-cu12==1.14.1.post1 nixl-cu12==1.5.2 numba-cuda==0.30.4
    nvidia-cudnn-frontend==1.35.1 nvidia-nvimgcodec-cu13==0.9.0.20 nvmath-python==1.1.0 onnxruntime-gpu==1.32.0
    pennylane-lightning-gpu==0.45.0 rmm-cu12==26.10.0 taichi==1.7.4
"""

# These had not been tried before the last correction of the rules. The first sixteen are for GPUs.
LATEST = """
    cucim-cu12==26.10.0 cuda-tile==1.9.0 cumm-cu126==0.8.2 custatevec-cu13==1.16.0 libkvikio-cu12==26.10.0
    librmm-cu12==26.10.0 libucx-cu12==1.22.0 libucxx-cu12==0.52.0 nvidia-libnvcomp-cu12==6.0.0.12
    nvidia-resiliency-ext==0.4.1 nvshmem4py-cu13==0.4.1 tensorrt-cu13-bindings==11.4.0.106 torch-c-dlpack-ext==0.1.5
    torch-memory-saver==0.0.10 ucxx-cu12==0.52.0 wgpu==0.33.0
    casadi==3.8.2 confluent-kafka==2.16.2 duckdb==2.0.1 gevent==26.9.0 netcdf4==1.7.6 ortools==9.15.6755
    pikepdf==10.20.0 pycurl==7.49.1 pygame-ce==2.5.9 rasterio==1.5.2 rdkit==2026.9.3 tables==3.12.0 usearch==2.26.6
    z3-solver==5.5.0.0
"""

# Each of these finds a library, a module or a symbol in a way that the others do not.
UNUSUAL = """
    mooncake-transfer-engine==0.3.14 pynvvideocodec==3.0.0 pyside6-essentials==6.12.1 qiskit-aer-gpu==0.18.2
    ray==2.61.0 sherpa-onnx==2.0.4
"""

PLAIN = """
    av==19.1.0 cffi==2.1.1 cryptography==51.0.1 grpcio==1.86.1 h5py==3.16.0 lightgbm==4.7.0 llvmlite==0.50.0
    lxml==6.2.1 matplotlib==3.11.2 numba==0.68.1 numpy==2.5.5 onnxruntime==1.32.0 opencv-python-headless==5.1.0.95
    pandas==3.1.2 pillow==13.0.0 psutil==7.2.2 psycopg2-binary==2.9.13 pyarrow==27.0.0 pydantic-core==2.50.5
    pyproj==3.8.0 pyyaml==6.0.5 pyzmq==27.3.0 ruff==0.17.8 scikit-learn==1.10.0 scipy==1.18.1 shapely==2.2.0
    soundfile==0.14.0
"""

# These cannot be installed here. Each entry has a platform, and the rule that should report an error, if any.
FOREIGN = [
    ("cffi==2.1.1", "manylinux2014_i686", ""),
    ("cryptography==51.0.1", "manylinux_2_28_ppc64le", ""),
    ("numpy==2.5.5", "manylinux_2_28_aarch64", ""),
    ("pillow==13.0.0", "musllinux_1_2_x86_64", ""),
    ("pyyaml==6.0.5", "manylinux2014_s390x", ""),
    ("pyzmq==27.3.0", "musllinux_1_2_aarch64", ""),
    ("regopy==1.4.0", "musllinux_1_2_x86_64", "symbol"),
]

# For `check --together`: packages to install with their dependencies, packages to install without, and code to run.
SETS = {
    "set-vllm": ("vllm==0.35.0", "", "import vllm, vllm._C_stable_libtorch, torchvision.ops, torchaudio, flashinfer"),
    "set-torch": (
        "torch==2.11.0",
        "torchaudio==2.11.0 torchvision==0.26.0 numpy==2.5.5 pillow==13.0.0",
        "import torchaudio, torchvision.ops; torchvision.extension._assert_has_ops()",
    ),
    "set-torchaudio": ("torch==2.11.0", "torchaudio==2.11.1", "import torchaudio"),
    "set-numpy": ("pandas==2.1.1", "", "import pandas"),
    "set-openmm": (
        "openmm==8.6.1 openmm-cuda-13==8.6.1",
        "",
        "import openmm; assert sum('CUDA' in it for it in openmm.pluginLoadedLibNames) == 4",
    ),
}
