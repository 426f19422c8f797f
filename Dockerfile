# The sample project behind the step API. For your own, copy its files in place of the samples.
#
#   docker build -t trialyard .
#   docker run --rm -p 127.0.0.1:8000:8000 -e TRIALYARD_TOKEN trialyard [SCENARIO or ADAPTER]
FROM python:3.12-slim

ARG EXTRAS=web,gym,fast
COPY pyproject.toml README.md /source/
COPY runtime /source/runtime
RUN pip install --no-cache-dir "/source[${EXTRAS}]" \
    && useradd --create-home trialyard \
    && install -d -o trialyard /project

USER trialyard
WORKDIR /project
COPY --chown=trialyard cogment.yaml ./
COPY --chown=trialyard proto proto
COPY --chown=trialyard actors actors
COPY --chown=trialyard environments environments

EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import httpx, os; s = 's' * bool(os.getenv('TRIALYARD_TLS_CERT')); httpx.get(f'http{s}://127.0.0.1:8000/health', verify=False).raise_for_status()"]
ENTRYPOINT ["trialyard", "web", "--host", "0.0.0.0", "--port", "8000"]
