# Laid over docker-compose.yml: the CPU image, and no GPU reservation. Needs Compose 2.24 or later.

services:
  train:
    image: radseek:cpu
    build: {target: cpu}
    deploy: !reset null
  indexer:
    image: radseek:cpu
    build: {target: cpu}
    deploy: !reset null
  service:
    image: radseek:cpu
    build: {target: cpu}
    deploy: !reset null
