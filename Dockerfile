FROM python:3.14-slim-bookworm

RUN --mount=type=bind,target=/source pip install --no-cache-dir /source

# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --create-home --uid 1000 nextread && install -d -o nextread /data /models /cache
USER nextread
ENV XDG_CACHE_HOME=/cache

ENTRYPOINT ["nextread"]
CMD ["run", "--data-dir", "/data"]
