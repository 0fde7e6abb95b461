# A PyTorch image for one workload on one kind of GPU.
# Keep in ci/ wheelfix's own wheel, requirements.txt, and the profile from
#   wheelfix record --profile ci/wheelfix-profile.json -- python serve.py --self-test
# which ran on that GPU with the same packages. docs/slim.md lists what else can be removed.
FROM python:3.12-slim AS build
ARG GPUS=sm_90
COPY ci/ ci/
RUN python -m venv /opt/tools && /opt/tools/bin/pip install --no-index --find-links ci wheelfix
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir -r ci/requirements.txt
RUN /opt/tools/bin/wheelfix slim --profile ci/wheelfix-profile.json --keep-arch "$GPUS" /opt/venv
RUN /opt/tools/bin/wheelfix doctor --gpu-arch "$GPUS" /opt/venv

# Only the result is copied, so no layer keeps the full-sized files.
FROM python:3.12-slim
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
