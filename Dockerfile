FROM python:3.11-slim

# Add old-cpu for an x86 processor without AVX2.
ARG EXTRAS=nats

COPY pyproject.toml constraints.txt README.md /source/
COPY models /source/models
COPY service /source/service
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[$EXTRAS]" \
    && rm -r /source \
    && useradd --uid 1000 --create-home wattsplit \
    && install -d -o wattsplit /data

USER wattsplit
WORKDIR /data
ENV WATTSPLIT_STATE_DIR=/data/state NUMBA_CACHE_DIR=/home/wattsplit/kernels

# So that a new container starts at once, if its processor is like the builder's.
RUN wattsplit compile

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=120s CMD ["python", "-c", \
    "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["wattsplit"]
CMD ["serve"]
