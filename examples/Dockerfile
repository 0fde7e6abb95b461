# Follows a stage named `build`, which has the CUDA toolkit and leaves its wheels in /src/dist.
FROM build AS repair
WORKDIR /src
COPY ci/ ci/
RUN pip install --no-index --find-links ci wheelfix
RUN --mount=type=cache,target=/src/.wheelfix-cache \
    wheelfix bundle --from /usr/local/cuda/lib64 --cache .wheelfix-cache dist/*.whl
RUN wheelfix check wheelhouse/*.whl

FROM scratch AS wheels
COPY --from=repair /src/wheelhouse/ /
