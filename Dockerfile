# docker build -t bids_app .                          on the CPU
# docker build -t bids_app --build-arg TORCH=cuda .   with PyPI's CUDA build of torch
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3-venv \
    && python3 -m venv /opt/bids_app
ENV PATH=/opt/bids_app/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/requirements.lock
COPY requirements.lock /source/
ARG TORCH=cpu
# An index or a folder of wheels that has torch's CPU build.
ARG CPU_WHEELS=https://download.pytorch.org/whl/cpu/torch/
RUN case "$TORCH" in \
        cpu) pip install --no-deps --no-index --find-links "$CPU_WHEELS" torch ;; \
        cuda) pip install torch ;; \
        *) echo "TORCH must be cpu or cuda" >&2 && exit 1 ;; \
    esac
COPY . /source
# The loops are compiled for any CPU, so that every node can load them.
ENV NUMBA_CPU_NAME=generic
# With -I, Python ignores the host's packages and PYTHONPATH, which Apptainer passes in.
RUN pip install /source \
    && sed -i '1s/$/ -I/' /opt/bids_app/bin/bids_app \
    && bids_app --compile \
    && rm -rf /opt/bids_app/lib/python3*/site-packages/torch/include /opt/bids_app/lib/python3*/site-packages/torch/test

FROM python
COPY --from=build /opt/bids_app /opt/bids_app
ENV PATH=/opt/bids_app/bin:/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8 NUMBA_CPU_NAME=generic
LABEL org.opencontainers.image.title=bids_app org.opencontainers.image.licenses=Apache-2.0
ENTRYPOINT ["/opt/bids_app/bin/bids_app"]
CMD ["--help"]
