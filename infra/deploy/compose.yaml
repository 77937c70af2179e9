# One host, in Socket Mode, so no port is published. With DBABOT_HOME naming a folder that DBABOT_USER owns:
#   docker compose run --rm dbabot init
#   docker compose run --rm dbabot doctor
#   docker compose up --detach
name: dbabot
services:
  dbabot:
    build:
      context: ../..
      dockerfile: infra/deploy/Dockerfile
    image: dbabot
    user: ${DBABOT_USER:-1000:1000}
    volumes:
      - ${DBABOT_HOME:?name the folder for the config and the data}:/srv/dbabot
    init: true
    restart: unless-stopped
    # A cut-over that is under way is settled first.
    stop_grace_period: 5m
