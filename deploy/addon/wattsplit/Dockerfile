# The Supervisor builds this on the device, and sees only this folder. bundle.sh adds `source`.
FROM python:3.11-slim

# old-cpu, since Home Assistant often runs in a virtual machine that hides AVX2.
COPY source /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[old-cpu]" \
    && rm -r /source

ENV NUMBA_CACHE_DIR=/var/cache/wattsplit
RUN wattsplit compile

CMD ["wattsplit", "addon"]
