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

# These cannot be installed here. Each has its platform, and the rule that it must fail, if any.
FOREIGN = [
    ("cffi==2.1.1", "manylinux2014_i686", ""),
    ("cryptography==51.0.1", "manylinux_2_28_ppc64le", ""),
    ("numpy==2.5.5", "manylinux_2_28_aarch64", ""),
    ("pillow==13.0.0", "musllinux_1_2_x86_64", ""),
    ("pyyaml==6.0.5", "manylinux2014_s390x", ""),
    ("pyzmq==27.3.0", "musllinux_1_2_aarch64", ""),
    ("regopy==1.4.0", "musllinux_1_2_x86_64", "symbol"),
]
