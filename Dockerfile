# docker build --target gpu -t radseek:gpu .
# docker build --target cpu -t radseek:cpu .

# Any image with Python 3.14 or later and its venv module. CUDA's libraries come with the wheels.
ARG BASE_IMAGE=python:3.14-slim

FROM ${BASE_IMAGE} AS base
ENV PATH=/opt/radseek/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    RADSEEK_CACHE=/cache/radseek \
    HF_HOME=/cache/huggingface
RUN groupadd --gid 10001 radseek && useradd --uid 10001 --gid 10001 --create-home radseek \
    && install -d -o radseek -g radseek /data /cache \
    && python3 -m venv /opt/radseek
COPY docker/healthcheck.py /opt/radseek/healthcheck.py
WORKDIR /data
EXPOSE 8000
# The first start compiles the towers.
HEALTHCHECK --start-period=180s --interval=30s --timeout=10s CMD ["python3", "/opt/radseek/healthcheck.py"]
ENTRYPOINT ["radseek"]
CMD ["serve", "/data/index", "--host", "0.0.0.0"]

FROM base AS cpu
# Where torch comes from. Empty: the same place as every other package.
ARG TORCH_INDEX_URL=https://download.pytorch.org/whl/cpu
COPY . /opt/source
RUN sh /opt/source/docker/install.sh cpu
USER 10001:10001

FROM base AS gpu
ARG TORCH_INDEX_URL=
COPY . /opt/source
RUN sh /opt/source/docker/install.sh gpu
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
