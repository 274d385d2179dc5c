# docker build --target cpu --tag foretype .    or    --target cuda. See docs/deploy.md.

FROM python:3.11-slim AS base
RUN useradd --create-home --uid 1000 foretype && install --directory --owner foretype /data
COPY constraints.txt /source/
ENV PIP_CONSTRAINT=/source/constraints.txt PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
# Models, converted weights and the server's record all go to the volume.
ENV HF_HOME=/data/hub XDG_CACHE_HOME=/data/cache XDG_STATE_HOME=/data/state FORETYPE_HOST=0.0.0.0
VOLUME /data
EXPOSE 8978
HEALTHCHECK --start-period=30m CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8978); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["foretype"]
CMD ["serve"]

# torch's default build brings its own CUDA libraries, and NVIDIA's container toolkit brings the driver.
FROM base AS cuda
RUN pip install torch
COPY . /source
RUN pip install /source
ENV FORETYPE_DEVICE=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER foretype

FROM base AS cpu
# PyTorch's index of CPU builds. Without it the image works, and is several GB larger.
ARG TORCH_INDEX
RUN pip install ${TORCH_INDEX:+--extra-index-url "$TORCH_INDEX"} torch
COPY . /source
RUN pip install /source
ENV FORETYPE_DEVICE=cpu
USER foretype
