# docker build --target cpu --tag foretype .    or    --target cuda. See docs/deploy.md.

FROM python:3.11-slim AS base
RUN useradd --create-home --uid 1000 foretype && install --directory --owner foretype /data
COPY constraints.txt /source/
ENV PIP_CONSTRAINT=/source/constraints.txt PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
# Models, converted weights, the key file, the certificate and the server's record all go to the volume.
ENV HF_HOME=/data/hub XDG_CACHE_HOME=/data/cache XDG_CONFIG_HOME=/data/config XDG_STATE_HOME=/data/state
ENV FORETYPE_HOST=0.0.0.0
VOLUME /data
EXPOSE 8978
# The server's record says on which port it listens, and whether it speaks TLS.
HEALTHCHECK --start-period=30m CMD ["python", "-c", "from foretype.cli.addresses import running_server; from foretype.client.api import status_of; assert status_of(running_server().address).status == 'ok'"]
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
