# The same image as `make image` builds, for hosts that are not Linux and for other CPU architectures.
ARG BUILDER=debian:12

FROM ${BUILDER} AS build
WORKDIR /src
COPY scripts/setup.sh scripts/
RUN scripts/setup.sh build
COPY . .
RUN make build && python3 scripts/image.py --tree build/gpusteward /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/bin NVIDIA_VISIBLE_DEVICES=void
ENTRYPOINT ["/usr/bin/gpusteward"]
CMD ["--help"]
