ARG BASE=python:3.11-slim

FROM ${BASE} AS build
COPY . /source
RUN python3 -m venv /opt/skysieve \
    && /opt/skysieve/bin/pip install --no-cache-dir -c /source/constraints.txt '/source[s3]'

FROM ${BASE}
RUN useradd --uid 10001 --create-home skysieve && install -d -o skysieve -g skysieve -m 700 /data
COPY --from=build /opt/skysieve /opt/skysieve
ENV MALLOC_ARENA_MAX=2 PATH=/opt/skysieve/bin:$PATH SKYSIEVE_HOME=/data NUMBA_CACHE_DIR=/data/cache/numba
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["skysieve"]
CMD ["serve", "--host", "0.0.0.0"]
