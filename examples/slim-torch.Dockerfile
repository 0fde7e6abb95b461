# A PyTorch image for some GPUs only. Keep wheelfix's own wheel in ci/.
# --modify-vendor changes NVIDIA's libraries: read docs/environments.md before you hand the image to others.
FROM python:3.12-slim AS build
ARG GPUS=sm_90
COPY ci/ ci/
RUN python -m venv /opt/tools && /opt/tools/bin/pip install --no-index --find-links ci wheelfix
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir torch==2.11.0
RUN /opt/tools/bin/wheelfix --keep-arch "$GPUS" --strip --modify-vendor /opt/venv
RUN /opt/tools/bin/wheelfix doctor --gpu-arch "$GPUS" /opt/venv

# Only the result is copied, so no layer keeps the full-sized files.
FROM python:3.12-slim
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
