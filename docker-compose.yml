# docs/container.md explains this file. Without a GPU, add: -f docker-compose.yml -f docker/compose.cpu.yml

x-pacs: &pacs
  RADSEEK_PACS_USER: ${RADSEEK_PACS_USER:-}
  RADSEEK_PACS_PASSWORD: ${RADSEEK_PACS_PASSWORD:-}
  RADSEEK_PACS_TOKEN: ${RADSEEK_PACS_TOKEN:-}

x-radseek: &radseek
  image: radseek:gpu
  build:
    context: .
    target: gpu
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - data:/data
    - cache:/cache
    # The service has the archive too, at the same path, because a rebuild reads it again.
    - ${RADSEEK_ARCHIVE:?set it to the folder that holds the table and the images}:/archive:ro
  deploy:
    resources:
      reservations:
        devices:
          - driver: nvidia
            count: 1
            capabilities: [gpu]

services:
  train:
    <<: *radseek
    profiles: [jobs]
    command: train "/archive/${RADSEEK_TABLE:-studies.csv}" ${RADSEEK_READING:-} --out /data/model
    healthcheck: {disable: true}

  indexer:
    <<: *radseek
    profiles: [jobs]
    command: index "/archive/${RADSEEK_TABLE:-studies.csv}" ${RADSEEK_READING:-} --model /data/model --out /data/index
    healthcheck: {disable: true}
    network_mode: none

  pacs-train:
    <<: *radseek
    profiles: [jobs]
    command: train "${RADSEEK_PACS_ROOT:-http://orthanc:8042/dicom-web}" ${RADSEEK_READING:-} --out /data/model
    environment: *pacs
    healthcheck: {disable: true}

  pacs-indexer:
    <<: *radseek
    profiles: [jobs]
    command: >-
      index "${RADSEEK_PACS_ROOT:-http://orthanc:8042/dicom-web}" ${RADSEEK_READING:-}
      --model /data/model --out /data/index
    environment: *pacs
    healthcheck: {disable: true}

  orthanc:
    profiles: [pacs]
    build: {context: docker, dockerfile: Dockerfile.orthanc}
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment: *pacs
    volumes: ["pacs:/pacs"]
    ports: ["127.0.0.1:8042:8042"]

  service:
    <<: *radseek
    restart: unless-stopped
    stop_grace_period: 70s
    environment:
      <<: *pacs
      RADSEEK_PACS_URL: ${RADSEEK_PACS_URL:-}
      RADSEEK_API_KEY: ${RADSEEK_API_KEY:?set it to a long random secret}
      RADSEEK_ADMIN_KEY: ${RADSEEK_ADMIN_KEY:-}
      RADSEEK_ALLOWED_FOLDERS: /data
    ports:
      - "${RADSEEK_PUBLISH:-127.0.0.1:8000}:8000"

volumes:
  data:
  cache:
  pacs:
