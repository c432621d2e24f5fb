FROM python:3.14-slim
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir --require-hashes -r requirements.txt \
    && useradd --create-home --uid 1000 openclaw \
    && install -d -o openclaw -m 700 /key /cache /backups \
    && install -d -o openclaw -m 755 /secrets /secrets/app /secrets/admin
COPY . .
USER openclaw
ENV OPENCLAW_HOST=0.0.0.0 OPENCLAW_DATA_DIR=/home/openclaw OPENCLAW_CACHE_DIR=/cache OPENCLAW_BACKUP_DIR=/backups \
    OPENCLAW_MASTER_KEY_FILE=/key/master.key MALLOC_ARENA_MAX=2
EXPOSE 8000
ENTRYPOINT ["python", "manage.py"]
CMD ["web"]
